import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'

import { until } from '../../__test__/support/files.mjs'
import { contenders } from '../contenders.mjs'
import { events } from '../workload.mjs'
import { directory, memory } from './support.mjs'

/**
 * Memory, open files and our threads, once all is quiet, before and after 1,000 finished sessions. As many come
 * first, because V8's young generation grows for up to 750 of them, even under an empty hook.
 */
export default async function () {
  const hooks = await contenders.ours(directory)
  const threads = () =>
    readdirSync('/proc/self/task').filter((task) =>
      readFileSync(`/proc/self/task/${task}/comm`, 'utf8').startsWith('metrics-'),
    ).length
  const marks = {}
  for (let session = 1; session <= 2000; session++) {
    for (const event of events(`ses_${session}`, 10, directory)) hooks.event({ event })
    await delay(5)
    if (session % 1000 !== 0) continue
    await until(() => threads() === 0)
    await delay(1000)
    globalThis.gc?.()
    globalThis.Bun?.gc(true)
    marks[session] = { memory: memory('VmRSS'), files: readdirSync('/proc/self/fd').length, threads: threads() }
  }
  return { early: marks[1000], late: marks[2000] }
}
