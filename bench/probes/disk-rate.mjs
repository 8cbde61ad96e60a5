import { execFile } from 'node:child_process'
import { readFileSync, statSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { promisify } from 'node:util'

import { CLI } from '../../__test__/support/command.mjs'
import { grow, oneRound } from './grown.mjs'
import { dirs, openRuntime, snapshotPath } from './support.mjs'

const STEP_MS = 6000
const SLICES = 60

const written = () => Number(/wchar: (\d+)/.exec(readFileSync('/proc/self/io', 'utf8'))[1])
const cpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000

/** @type {() => Promise<{ ms: number, steps: number }>} */
async function list() {
  const began = performance.now()
  const { stdout } = await promisify(execFile)(process.execPath, [
    CLI,
    'list',
    '--json',
    '--metrics-dir',
    dirs.metricsDir,
  ])
  return { ms: performance.now() - began, steps: JSON.parse(stdout)[0].steps }
}

async function medianListMs() {
  const times = []
  for (let run = 0; run < 9; run++) times.push((await list()).ms)
  return times.toSorted((left, right) => left - right)[4]
}

/** A step every 6 s, from one write of the snapshot to the next: all that the process writes, and its CPU time. */
export default async function (size) {
  const steps = oneRound(Infinity, (step) => step >= Number(size))
  await grow(steps, Number(size))
  const [idleListMs, runtime, marks] = [await medianListMs(), await openRuntime(), []]
  let [version, count, listsBehind, runningListMs] = [statSync(snapshotPath()).ino, 0, 0, undefined]
  while (marks.length < 2) {
    const [step, began] = [steps.next().value, performance.now()]
    for (let slice = 0; slice < SLICES; slice++) {
      for (const event of step.slice((slice * step.length) / SLICES, ((slice + 1) * step.length) / SLICES))
        runtime.event({ event })
      await delay(began + ((slice + 1) * STEP_MS) / SLICES - performance.now())
      // The step began 2 s ago.
      if (slice === SLICES / 3 - 1 && count > 0 && count <= 4)
        listsBehind += Number((await list()).steps !== Number(size) + count + 1)
      const found = statSync(snapshotPath()).ino
      if (found !== version) marks.push({ at: performance.now(), bytes: written(), cpu: cpuMs() })
      version = found
    }
    if (++count === 1) runningListMs = medianListMs()
  }
  const [from, to] = marks
  const ms = to.at - from.at
  return {
    bytesPerHour: ((to.bytes - from.bytes) / ms) * 3.6e6,
    cpuPerStep: ((to.cpu - from.cpu) / ms) * STEP_MS,
    pauseSeconds: ms / 1000,
    snapshotBytes: statSync(snapshotPath()).size,
    idleListMs,
    runningListMs: await runningListMs,
    listsBehind,
  }
}
