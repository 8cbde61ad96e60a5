// Finds and loads the native addon.

import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'
import type * as Native from '../../index.js'

export type Addon = typeof Native & { path: string }

const PACKAGE = 'opencode-metrics-plugin-lite'
const ABIS: Record<string, string[]> = { linux: ['-gnu', '-musl'], win32: ['-msvc'] }

/** Throws an error that names what is missing. */
export function loadAddon(): Addon {
  // opencode 2.x imports a plugin given by path anew for each instance, and all must share one recorder.
  const cache = globalThis as Record<symbol, Addon | undefined>
  return (cache[Symbol.for(`${PACKAGE}:${fileURLToPath(new URL('.', import.meta.url))}`)] ??= findAddon())
}

function findAddon(): Addon {
  const require = createRequire(import.meta.url)
  // Asking which C library this is costs more than trying both.
  const platforms = (ABIS[process.platform] ?? ['']).map((abi) => `${process.platform}-${process.arch}${abi}`)
  const packages = platforms.map((platform) => `${PACKAGE}-${platform}`)
  let cause = ''
  for (const name of [...platforms.map((platform) => `./opencode-metrics.${platform}.node`), ...packages]) {
    let path: string | undefined
    try {
      path = require.resolve(name)
      return { ...(require(path) as typeof Native), path }
    } catch (error) {
      if (path) cause ||= ` (${path} did not load: ${error instanceof Error ? error.message : String(error)})`
    }
  }
  throw new Error(
    `no native addon for ${process.platform}-${process.arch}: ${packages.join(' or ')} is missing${cause}`,
  )
}
