// The CSV's memory at two sizes, and ClickHouse's times for a million steps.

import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { capture, ClickHouse, missing } from '../../__test__/support/clickhouse.mjs'
import { Command } from '../../__test__/support/command.mjs'
import { readText, scratchFolder } from '../../__test__/support/files.mjs'
import { Job } from '../../__test__/support/job.mjs'
import { median, megabytes, probe, row, show } from '../measure.mjs'

const [RUNS, STEPS] = [1000, 1000]
const ID = 'ses_0000'.padEnd(30, 'x')
const QUERIES = [
  ['cost', 'team'],
  ['cost', 'job'],
  ['cost', 'model'],
  ['cost', 'day'],
  ['green-rate', 'job'],
  ['build-errors'],
]

/** @type {(text: string, run: number) => string} */
const copy = (text, run) =>
  text
    .replaceAll(ID, ID.replace('0000', String(run).padStart(4, '0')))
    .replaceAll('JOB', `app${run % 100}`)
    .replaceAll('TEAM', `team${run % 10}`)

/** @type {(work: () => Promise<unknown>) => Promise<number>} */
async function time(work) {
  const began = performance.now()
  await work()
  return performance.now() - began
}

/** @type {(snapshot: string, runs: number) => void} */
function measureExport(snapshot, runs) {
  const [folder, path] = [scratchFolder(), join(scratchFolder(), 'steps.csv')]
  for (let run = 0; run < runs; run++) writeFileSync(join(folder, `${copy(ID, run)}.json`), copy(snapshot, run))
  const { ms, peak } = probe('Node', ['export', folder, path])
  assert.equal(readText(path).trimEnd().split('\n').length, 1 + runs * STEPS)
  row('`export --table steps`, peak MB', `${runs} runs of ${show(STEPS)} steps in ${show(ms / 1000)} s`, peak / 1e6)
}

/** @type {(house: ClickHouse, command: Command) => Promise<void>} */
async function measureServer(house, command) {
  const requests = (await capture(command)).requests.map(({ path, body }) => {
    const end = body.indexOf('\n') + 1
    const copies = Array.from({ length: RUNS }, (_, run) => Buffer.from(copy(body.slice(end), run)))
    return { path, body: Buffer.concat([Buffer.from(body.slice(0, end)), ...copies]) }
  })
  const size = megabytes(requests.reduce((sum, { body }) => sum + body.length, 0))
  for (const turn of ['a first load', 'the same load again']) {
    row(`ClickHouse, ${turn}, s`, `${size} of CSV`, (await time(() => house.receive({ requests }))) / 1000)
    const everyStep = 'SELECT count() AS steps, sum(list_cost_usd) FROM opencode_metrics.steps'
    const questions = [
      ...QUERIES.map((words) => [words.join(' by '), () => house.query(...words)]),
      ['a sum over every step', async () => assert.equal((await house.ask(everyStep))[0].steps, RUNS * STEPS)],
    ]
    for (const [name, ask] of questions)
      row(`${name}, ms`, `after ${turn}`, median([await time(ask), await time(ask), await time(ask)]))
  }
}

export async function clickhouse() {
  const [command, job] = [new Command(), new Job(ID)]
  const recording = job.record({ dirs: command.dirs, job: 'JOB' }, job.begin(), job.work(STEPS - 1), job.end())
  recording.runtime.dispose()
  await command.text('label', ID, '--tag', 'team=TEAM')
  for (const runs of [10, 100]) measureExport(readText(recording.path(ID)), runs)
  if (missing) return console.log(`| ClickHouse | ${missing} | | |`)
  const house = await ClickHouse.start()
  await measureServer(house, command).finally(house.stop)
}
