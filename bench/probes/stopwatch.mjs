// Times what a plugin does on the host's thread while events come at a steady pace.

import { existsSync, readdirSync } from 'node:fs'

import { readAll, readJson } from '../../__test__/support/files.mjs'
import { dirs } from './support.mjs'

const plainTimeout = setTimeout

/** Milliseconds of the whole process, all threads included. */
function cpuMs() {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

export class Stopwatch {
  /** @type {Record<string, number[]>} */
  calls = { deltas: [], events: [], hooks: [], timers: [] }
  #cpuAtStart = 0

  /** A plugin's timers run on the host's thread too, so from now on they count as calls. */
  constructor() {
    const timed = (work) => () => {
      const began = performance.now()
      work()
      this.calls.timers.push(performance.now() - began)
    }
    for (const name of ['setTimeout', 'setInterval']) {
      const plain = globalThis[name]
      globalThis[name] = (work, ms) => plain(timed(work), ms)
    }
  }

  /**
   * The streams' items in turn, `perTick` at a time, with a pause between.
   * @type {(streams: Iterator<any>[], paceMs: number, perTick?: number) => AsyncGenerator<any>}
   */
  async *pace(streams, paceMs, perTick = 1) {
    this.#cpuAtStart = cpuMs()
    for (let turn = 0; ; turn++) {
      const { done, value } = streams[turn % streams.length].next()
      if (done) return
      if (turn % perTick === 0) await new Promise((resolve) => plainTimeout(resolve, paceMs))
      yield value
    }
  }

  /**
   * The figures per step, once the plugin has been disposed. Throws if ours did not record every step.
   * @type {(steps: number) => Record<string, number>}
   */
  read(steps) {
    const cpu = cpuMs() - this.#cpuAtStart
    const perStep = (times) => times.reduce((sum, ms) => sum + ms, 0) / steps
    const all = Object.values(this.calls)
      .flat()
      .toSorted((left, right) => left - right)
    return {
      ...Object.fromEntries(Object.entries(this.calls).map(([kind, times]) => [kind, perStep(times)])),
      hostMs: perStep(all),
      p999: all[Math.floor(all.length * 0.999)],
      cpuMs: cpu / steps,
      logLines: existsSync(dirs.eventsDir) ? loggedLines(steps) / steps : 0,
    }
  }
}

/** @type {(steps: number) => number} */
function loggedLines(steps) {
  const names = readdirSync(dirs.metricsDir).filter((name) => name.endsWith('.json'))
  const recorded = names
    .flatMap((name) => readJson(dirs.metricsDir, name).steps)
    .filter(({ tokens, text }) => tokens && text)
  if (recorded.length !== steps) throw new Error(`${recorded.length} of ${steps} steps were recorded`)
  return readAll(dirs.eventsDir).trim().split('\n').length
}
