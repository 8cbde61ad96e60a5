import { readFileSync, statSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'

import { grow, oneRound } from './grown.mjs'
import { openRuntime, snapshotPath } from './support.mjs'

const STEP_MS = 6000
const SLICES = 60

const written = () => Number(/wchar: (\d+)/.exec(readFileSync('/proc/self/io', 'utf8'))[1])

/** A step every 6 s, from one write of the snapshot to the next: all that the process writes. */
export default async function (size) {
  const steps = oneRound(Infinity, (step) => step >= Number(size))
  await grow(steps, Number(size))
  const [runtime, marks] = [await openRuntime(), []]
  let version = statSync(snapshotPath()).ino
  while (marks.length < 2) {
    const [step, began] = [steps.next().value, performance.now()]
    for (let slice = 0; slice < SLICES; slice++) {
      for (const event of step.slice((slice * step.length) / SLICES, ((slice + 1) * step.length) / SLICES))
        runtime.event({ event })
      await delay(began + ((slice + 1) * STEP_MS) / SLICES - performance.now())
      const found = statSync(snapshotPath()).ino
      if (found !== version) marks.push({ at: performance.now(), bytes: written() })
      version = found
    }
  }
  const [from, to] = marks
  const ms = to.at - from.at
  return {
    bytesPerHour: ((to.bytes - from.bytes) / ms) * 3.6e6,
    pauseSeconds: ms / 1000,
    snapshotBytes: statSync(snapshotPath()).size,
  }
}
