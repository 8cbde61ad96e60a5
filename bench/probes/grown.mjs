// A session that has grown large, for the probes of the disk.

import { Session } from '../../__test__/support/events.mjs'
import { events } from '../workload.mjs'
import { openRuntime } from './support.mjs'

export const ID = 'ses_grown'.padEnd(30, 'x')

/**
 * The workload as one long round that never goes idle, a step at a time. Without `hasDeltas` it is quicker to record.
 * @type {(steps: number, hasDeltas: (step: number) => boolean) => Generator<any[]>}
 */
export function* oneRound(steps, hasDeltas) {
  let [step, count] = [[], 0]
  for (const event of events(ID, steps)) {
    const { status, info } = event.properties
    if (event.type === 'session.idle' || status?.type === 'idle') continue
    if (event.type !== 'message.part.delta' || hasDeltas(count)) step.push(event)
    if (!info?.time?.completed) continue
    yield step
    ;[step, count] = [[], count + 1]
  }
}

/**
 * Records the next `count` steps, and leaves the session idle and on disk.
 * @type {(steps: Iterator<any[]>, count: number, isSaved?: boolean) => Promise<any>}
 */
export async function grow(steps, count, isSaved = true) {
  const runtime = await openRuntime({ checkpointFlushIntervalMs: 0 })
  for (let step = 0; step < count; step++) {
    for (const event of steps.next().value) runtime.event({ event })
    await runtime.ready()
  }
  if (!isSaved) return runtime
  for (const event of new Session(ID, { prefix: 'end' }).idle()) runtime.event({ event })
  while (!runtime.flush());
  return runtime.dispose()
}
