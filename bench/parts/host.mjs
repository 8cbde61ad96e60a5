// What a plugin costs the host's thread, and the whole process, on opencode's Bun.

import { medians, probe, row, show } from '../measure.mjs'

const RUNS = 5

/** Each has its streams, the milliseconds between two events of any of them, its steps, and the limit of the ratio. */
const LOADS = [
  ['one stream, an event per ms', 1, 1, 40, 0.8],
  ['four streams at once', 4, 1, 40, 0.8],
  ['one stream, an event per 20 ms', 1, 20, 20, 1],
]

/** @type {(names: string[], results: any[], key: string) => string} */
const figures = (names, results, key) => names.map((name, index) => `${name} ${show(results[index][key])}`).join(', ')

export function host() {
  for (const [load, streams, paceMs, steps, limit] of LOADS) {
    const names = ['ours', 'telemetry', 'empty']
    const measure = (name) => () => probe('Bun', ['paced', name, steps, streams, paceMs])
    const results = medians(names.map(measure), paceMs > 1 ? 3 : RUNS)
    const [ours, telemetry] = results
    const compare = (measured, key, most) =>
      row(
        `1.x, ${load}: ${measured}, over telemetry's`,
        `${figures(names, results, key)} ms`,
        ours[key] / telemetry[key],
        most,
      )
    compare('host time per step', 'hostMs', limit)
    compare('99.9th percentile of a call', 'p999')
    compare("the process's CPU per step", 'cpuMs')
    const kinds = ['deltas', 'events', 'hooks', 'timers'].map((kind) => `${kind} ${show(ours[kind])}`)
    row(`1.x, ${load}: our host time per step, ms`, kinds.join(', '), ours.hostMs)
  }

  const [one, four] = [1, 4].map(
    (streams) => probe('Bun', ['paced', 'ours', 20 * streams, streams, 1, streams]).logLines,
  )
  row("1.x: log lines per step of four streams, over one's", `${show(four)}, ${show(one)}`, four / one, 1)

  for (const [load, streams] of [
    ['one stream', 1],
    ['four streams at once', 4],
  ]) {
    const names = ['ours', 'logger', 'empty']
    const results = medians(names.map((name) => () => probe('Bun', ['paced-2', name, 24, streams, 10])))
    for (const [measured, key] of [
      ['host time', 'hostMs'],
      ["the process's CPU", 'cpuMs'],
    ])
      row(
        `2.x, ${load}: ${measured} per step, over the logger's`,
        `${figures(names, results, key)} ms`,
        results[0][key] / results[1][key],
      )
    row(`2.x, ${load}: log lines per step`, '', results[0].logLines)
  }
}
