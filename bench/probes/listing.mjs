import { execFile } from 'node:child_process'
import { setTimeout as delay } from 'node:timers/promises'
import { promisify } from 'node:util'

import { CLI } from '../../__test__/support/command.mjs'
import { grow, oneRound } from './grown.mjs'
import { dirs, openRuntime } from './support.mjs'

const RUNS = 15

/** @type {() => Promise<{ ms: number, run: any }>} */
async function list() {
  const [words, began] = [[CLI, 'list', '--json', '--metrics-dir', dirs.metricsDir], performance.now()]
  const { stdout } = await promisify(execFile)(process.execPath, words)
  return { ms: performance.now() - began, run: JSON.parse(stdout)[0] }
}

/** @type {(state: string) => Promise<number>} */
async function medianMs(state) {
  const times = []
  while (times.length < RUNS) {
    const { ms, run } = await list()
    if (run.state !== state) throw new Error(`the session is ${run.state}, not ${state}`)
    times.push(ms)
  }
  return times.toSorted((left, right) => left - right)[RUNS >> 1]
}

/** `list` on a large session at rest and at work, and the longest that it took to show a step's cost. */
export default async function (size) {
  const steps = oneRound(Infinity, () => false)
  await grow(steps, Number(size))
  const [idleMs, runtime, lags] = [await medianMs('completed'), await openRuntime(), []]
  const step = () => steps.next().value.forEach((event) => runtime.event({ event }))
  step()
  while (!runtime.flush());
  // Each step comes just after the live file has shown the one before, which is the worst moment.
  for (let count = Number(size) + 2; lags.length < 5; count++) {
    const began = performance.now()
    step()
    while ((await list()).run.cost < count * 0.25) await delay(20)
    lags.push(performance.now() - began)
  }
  return { idleMs, runningMs: await medianMs('running'), lagMs: Math.max(...lags) }
}
