// `summary`, on a folder of many nights.

import { execFileSync } from 'node:child_process'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { CLI, homeAt } from '../../__test__/support/command.mjs'
import { readText, scratchFolder } from '../../__test__/support/files.mjs'
import { Recording } from '../../__test__/support/recording.mjs'
import { medians, row, show } from '../measure.mjs'
import { events } from '../workload.mjs'

const RUNS = 2000
const JOBS = 25
const ID = 'ses_0000'.padEnd(30, 'x')

/**
 * Fills a folder with copies of a run of `steps` steps, `JOBS` to a batch.
 * @type {(steps: number) => { metricsDir: string, figures: string }}
 */
function nights(steps) {
  const recording = new Recording({ batch: 'BATCH', job: 'JOB' }).save(events(ID, steps))
  recording.runtime.dispose()
  const snapshot = readText(recording.path(ID))
  rmSync(recording.dirs.eventsDir, { recursive: true })
  for (let run = 0; run < RUNS; run++) {
    const id = ID.replace('0000', String(run).padStart(4, '0'))
    const labelled = snapshot
      .replaceAll('"BATCH"', `"night${Math.floor(run / JOBS)}"`)
      .replaceAll('"JOB"', `"app${run % JOBS}"`)
    writeFileSync(recording.path(id), labelled.replaceAll(ID, id))
  }
  execFileSync('sync')
  return {
    metricsDir: recording.dirs.metricsDir,
    figures: `${show(RUNS)} runs of ${show(Buffer.byteLength(snapshot) / 1000)} KB`,
  }
}

/** @type {(folder: ReturnType<typeof nights>, words: string[], runs: number, limit: number, isFirst: boolean) => void} */
function measure({ metricsDir, figures }, words, runs, limit, isFirst) {
  const once = () => {
    if (isFirst) rmSync(join(metricsDir, '.cache'), { recursive: true, force: true })
    const began = performance.now()
    const printed = execFileSync(process.execPath, [CLI, ...words, '--json', '--metrics-dir', metricsDir], {
      stdio: ['ignore', 'pipe', 'ignore'],
      env: homeAt(scratchFolder()),
      encoding: 'utf8',
    })
    const ms = performance.now() - began
    if (JSON.parse(printed).runs !== runs) throw new Error(`${words.join(' ')} did not sum up ${runs} runs`)
    return { ms }
  }
  row(`\`${words.join(' ')}\`, ${isFirst ? 'the first time' : 'again'}, ms`, figures, medians([once])[0].ms, limit)
}

export function night() {
  const large = nights(88)
  measure(large, ['summary', '--batch', 'night7'], JOBS, 500, true)
  measure(large, ['summary'], RUNS, 3000, true)
  measure(large, ['summary'], RUNS, 3000, false)
  rmSync(large.metricsDir, { recursive: true })
  measure(nights(5), ['summary', '--by', 'day'], RUNS, 1000, true)
}
