// Importing a large transcript.

import { appendFileSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'

import { scratchFolder } from '../../__test__/support/files.mjs'
import { medians, megabytes, probe, row, show } from '../measure.mjs'
import { claudeTranscript } from '../workload.mjs'

export function imports() {
  for (const steps of [20_000, 150_000]) {
    const transcript = join(scratchFolder(), 'session.jsonl')
    for (const lines of claudeTranscript(steps, 500e6)) appendFileSync(transcript, lines)
    const [figures] = medians([() => probe('Node', ['import', transcript])])
    if (figures.steps !== steps) throw new Error(`the import found ${figures.steps} steps`)
    const size = megabytes(statSync(transcript).size)
    row(`\`import\` of ${show(steps)} steps, peak MB`, `${size} in ${show(figures.ms)} ms`, figures.peak / 1e6)
    rmSync(transcript)
  }
}
