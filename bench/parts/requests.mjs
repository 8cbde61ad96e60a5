// What recording requests adds to the files.

import { megabytes, probe, row, show } from '../measure.mjs'

const STEPS = 10_000

export function requests() {
  const [without, kept] = [false, true].map((withRequests) => probe('Node', ['prompts', STEPS, withRequests]))
  for (const file of ['snapshot', 'log'])
    row(
      `The ${file} of ${show(STEPS)} steps with ${kept.prompts} system prompts, over one without requests`,
      `${megabytes(kept[file])}, ${megabytes(without[file])}`,
      kept[file] / without[file],
      1.15,
    )
}
