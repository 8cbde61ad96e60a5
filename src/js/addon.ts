// Finds and loads a native addon: the recorder, or the command line.

import { createRequire } from 'node:module'
import type * as Native from '../../index.js'

export type Addon = typeof Native & { path: string }

const PACKAGE = 'opencode-metrics-plugin-lite'
const ABIS: Record<string, string[]> = { linux: ['-gnu', '-musl'], win32: ['-msvc'] }

/** Throws an error that names what is missing. */
export function loadAddon(name: 'opencode-metrics' | 'opencode-metrics-cli'): Addon {
  // opencode 2.x imports a plugin given by path anew for each instance, and all must share one recorder.
  const cache = globalThis as Record<symbol, Addon | undefined>
  return (cache[Symbol.for(`${PACKAGE}:${new URL(name, import.meta.url)}`)] ??= findAddon(name))
}

function findAddon(name: string): Addon {
  const require = createRequire(import.meta.url)
  // Asking which C library this is costs more than trying both.
  const platforms = (ABIS[process.platform] ?? ['']).map((abi) => `${process.platform}-${process.arch}${abi}`)
  const packages = platforms.map((platform) => `${PACKAGE}-${platform}`)
  let cause = ''
  const files = platforms.map((platform) => `${name}.${platform}.node`)
  for (const file of [...files.map((own) => `./${own}`), ...files.map((own, index) => `${packages[index]}/${own}`)]) {
    let path: string | undefined
    try {
      path = require.resolve(file)
      return { ...(require(path) as typeof Native), path }
    } catch (error) {
      if (path) cause ||= ` (${path} did not load: ${error instanceof Error ? error.message : String(error)})`
    }
  }
  throw new Error(
    `no native addon for ${process.platform}-${process.arch}: ${packages.join(' or ')} is missing${cause}`,
  )
}
