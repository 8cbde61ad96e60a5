import { readdirSync } from 'node:fs'

import { readAll } from '../../__test__/support/files.mjs'
import { grow, oneRound } from './grown.mjs'
import { dirs } from './support.mjs'

/** What is on disk at the moment that `dispose()` returns, which is when a host would exit. */
export default async function (size) {
  const runtime = await grow(
    oneRound(Infinity, () => false),
    Number(size),
    false,
  )
  const began = performance.now()
  runtime.dispose()
  const [ms, names] = [performance.now() - began, readdirSync(dirs.metricsDir, { recursive: true })]
  return {
    ms,
    leftovers: names.filter((name) => name.endsWith('.tmp')).length,
    isWritten: names.some((name) => name.endsWith('.json')),
    said: /ran out of time.*/.exec(readAll(dirs.logFile, '../log/plugin'))?.[0],
  }
}
