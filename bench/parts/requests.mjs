// What recording requests costs: the host's thread on opencode's Bun, and the disk.

import { medians, megabytes, probe, row, show } from '../measure.mjs'

const STEPS = 10_000

export function requests() {
  for (const generation of [1, 2]) {
    const [usual, long] = medians(
      [200, 2000].map((messages) => () => probe('Bun', ['request', generation, messages])),
      1,
    )
    const figures = `the first ${show(usual.first)}, with 2,000 messages ${show(long.median)}`
    row(`${generation}.x: host time per request with 200 messages, ms`, figures, usual.median, 1)
  }

  const [without, kept] = [false, true].map((withRequests) => probe('Node', ['prompts', STEPS, withRequests]))
  for (const file of ['snapshot', 'log'])
    row(
      `The ${file} of ${show(STEPS)} steps with ${kept.prompts} system prompts, over one without requests`,
      `${megabytes(kept[file])}, ${megabytes(without[file])}`,
      kept[file] / without[file],
      1.15,
    )
}
