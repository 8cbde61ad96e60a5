// `why` on long sessions. The hard case never compacts, so every result is carried to the end, and is full of findings.

import { execFileSync } from 'node:child_process'
import { statSync } from 'node:fs'

import { CLI, homeAt } from '../../__test__/support/command.mjs'
import { Conversation } from '../../__test__/support/conversation.mjs'
import { scratchFolder } from '../../__test__/support/files.mjs'
import { Recording } from '../../__test__/support/recording.mjs'
import { medians, megabytes, row, show } from '../measure.mjs'

const SIZES = [10_000, 40_000]

/** @type {(step: number) => unknown[]} */
const call = (step) =>
  [
    ['read', { filePath: `src/pages/Page${step % 400}.ets` }, `// page ${step % 400}\n`.repeat(200)],
    ['bash', { command: `grep -rn name${step} src | head` }, `src/a.ets:${step}: name\n`.repeat(40)],
    ['edit', { filePath: `src/model/Model${step}.ets`, oldString: 'a', newString: 'b' }, 'Edit applied'],
    ['bash', { command: 'cargo build' }, `error[E0308]: mismatched types in case${step >> 5}\n`, 101],
  ][step % 4]

/** @param {number} steps */
function record(steps) {
  const [recording, job] = [new Recording({ checkpointFlushIntervalMs: 0 }), new Conversation('ses_long')]
  recording.send(job.begin())
  for (let step = 1; step < steps; step++) {
    if (step % 25 === 0) job.cached = 0
    recording.send(job.step(...call(step)))
    if (step % 2000 === 0) while (!recording.runtime.flush());
  }
  recording.send(job.end())
  while (!recording.runtime.flush());
  recording.runtime.dispose()
  return recording
}

export function why() {
  const recordings = SIZES.map(record)
  const timings = recordings.map(({ dirs }, index) => () => {
    const began = performance.now()
    const words = [CLI, 'why', '--json', '--metrics-dir', dirs.metricsDir]
    const printed = execFileSync(process.execPath, words, { env: homeAt(scratchFolder()), maxBuffer: 1 << 30 })
    const [ms, { sessions, findings }] = [performance.now() - began, JSON.parse(String(printed))]
    if (sessions[0].steps !== SIZES[index])
      throw new Error(`${sessions[0].steps} of ${SIZES[index]} steps were recorded`)
    return { ms, findings: findings.length }
  })
  const [short, long] = medians(timings, 5)
  const size = megabytes(statSync(recordings[0].path('ses_long')).size)
  row('`why`, ms', `${show(SIZES[0])} steps, ${size}, ${show(short.findings)} findings`, short.ms, 1000)
  row('`why`, four times the steps over one', `${show(long.ms)} ms / ${show(short.ms)} ms`, long.ms / short.ms, 5)
}
