// What a plugin costs the host's thread.

import { medians, probe, row, show } from '../measure.mjs'

export function host() {
  for (const runtime of ['Bun', 'Node']) {
    const names = ['ours', 'empty', 'logger', ...(runtime === 'Bun' ? ['telemetry'] : [])]
    const paced = medians(names.map((name) => () => probe(runtime, ['paced', name, 40])))
    for (const [measure, key, limit] of [
      ['host time per step', 'msPerStep', 0.8],
      ['99.9th percentile of a call', 'p999', 0.5],
    ]) {
      const figures = names.map((name, index) => `${name} ${show(paced[index][key])}`).join(', ')
      row(
        `${runtime}: ${measure}, over ${names.at(-1)}'s`,
        `${figures} ms`,
        paced[0][key] / paced.at(-1)[key],
        runtime === 'Bun' ? limit : undefined,
      )
    }
    for (const kind of ['deltas', 'timers', 'events', 'hooks']) {
      const others = names.map((name, index) => `${name} ${show(paced[index][kind])}`).slice(1)
      row(`${runtime}: our time per step in ${kind}, ms`, others.join(', '), paced[0][kind])
    }
  }
}
