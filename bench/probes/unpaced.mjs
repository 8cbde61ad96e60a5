import { statSync } from 'node:fs'

import { contenders } from '../contenders.mjs'
import { events } from '../workload.mjs'
import { bytesIn, directory, dirs, memory, openRuntime, readSnapshot, snapshotPath } from './support.mjs'

export default async function (name, steps) {
  const runtime = name === 'ours' ? await openRuntime() : await contenders[name](directory)
  // The runtime's own heap grows to its working size here, before the baseline is taken.
  for (const event of events('ses_warm', 1000)) JSON.stringify(event)
  const [before, began] = [memory('VmRSS'), performance.now()]
  let count = 0
  for (const event of events('ses_unpaced', Number(steps))) {
    runtime.event({ event })
    if (++count % 1000 === 0) await runtime.ready?.()
  }
  for (let attempt = 0; runtime.flush?.() === false; attempt++) if (attempt > 20) throw new Error('the flush failed')
  const [ms, growth] = [performance.now() - began, memory('VmHWM') - before]
  if (name !== 'ours') return { perSecond: (count / ms) * 1000, logBytes: bytesIn(directory) }
  const { totals, diagnostics } = readSnapshot()
  if (totals.steps !== Number(steps) || diagnostics.droppedEvents > 0)
    throw new Error(`${totals.steps} steps, ${diagnostics.droppedEvents} events dropped`)
  return {
    ms,
    growth,
    perSecond: (count / ms) * 1000,
    logBytes: bytesIn(dirs.eventsDir),
    snapshotBytes: statSync(snapshotPath()).size,
  }
}
