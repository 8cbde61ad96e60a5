// How long a request waits for the limits to be judged.

import { medians, probe, row, show } from '../measure.mjs'

const STEPS = 10_000

export function limits() {
  for (const runtime of ['Bun', 'Node']) {
    const [{ middle, slow }] = medians([() => probe(runtime, ['gate', STEPS])])
    const measure = `Milliseconds that all seven limits add to a request at ${show(STEPS)} steps, on ${runtime}`
    row(measure, `median; 95th percentile ${show(slow)}`, middle, 5)
  }
}
