// `import` of opencode's store, beside ccusage, which sums up the same store by day and keeps nothing.

import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, rmSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'

import { baseIn, CLI, homeAt } from '../../__test__/support/command.mjs'
import { root, scratchFolder } from '../../__test__/support/files.mjs'
import { AS_BUN, at, prompt, session, step, V1_TABLES, writerOf } from '../../__test__/support/store.mjs'
import { medians, megabytes, probe, row, show } from '../measure.mjs'
import { OUTPUT, PROSE } from '../workload.mjs'

const CCUSAGE = join(root, 'bench/peers/node_modules/ccusage/src/cli.js')
const SESSIONS = 2000
const STEPS = 20
const INPUT = 1000

/**
 * The workload's steps as 1.x stores them, in a session an hour.
 * @type {(sessions: number) => Generator<string>}
 */
function* changes(sessions) {
  yield `${JSON.stringify(V1_TABLES)}\n`
  for (let index = 0; index < sessions; index++) {
    const [id, began] = [`ses_${String(index).padStart(26, '0')}`, index * 3600]
    const rows = [session(id, began)]
    for (let count = 0, second = began + 1; count < STEPS; count++, second += 3) {
      if (count % 10 === 0) rows.push(...prompt(id, second, `Port screen ${count}`))
      const time = { start: at(second + 1), end: at(second + 2) }
      const input = { command: `ls -R module${count}` }
      const state = { status: 'completed', input, output: OUTPUT, metadata: { exit: 0 }, time }
      const parts = [
        { type: 'text', text: PROSE, time },
        { type: 'tool', tool: 'bash', callID: `call_${count}`, state },
      ]
      rows.push(...step(id, second + 1, INPUT, { parts }))
    }
    yield `${JSON.stringify(['BEGIN', ...rows, 'COMMIT'])}\n`
  }
}

/** @type {(sessions: number) => Promise<{ home: string, database: string }>} */
async function machineWith(sessions) {
  const home = scratchFolder()
  const database = join(home, '.local/share/opencode/opencode.db')
  mkdirSync(dirname(database), { recursive: true })
  const writer = spawn(...writerOf(database), { ...AS_BUN, stdio: ['pipe', 'ignore', 'inherit'] })
  await Promise.all([pipeline(changes(sessions), writer.stdin), once(writer, 'close')])
  return { home, database }
}

export async function history() {
  const { home, database } = await machineWith(SESSIONS)
  /** @type {(...words: string[]) => { ms: number, printed: string }} */
  const timed = (...words) => {
    const began = performance.now()
    const printed = execFileSync(process.execPath, words, { env: homeAt(home), stdio: 'pipe', encoding: 'utf8' })
    return { ms: performance.now() - began, printed }
  }
  const check = (who, input) => {
    if (input !== SESSIONS * STEPS * INPUT) throw new Error(`${who} counted ${input} input tokens`)
  }
  const round = () => {
    rmSync(baseIn(home), { recursive: true, force: true })
    execFileSync('sync')
    const peer = timed(CCUSAGE, 'opencode', 'daily', '--offline', '--json')
    check('ccusage', JSON.parse(peer.printed).totals.inputTokens)
    const [first, second] = [timed(CLI, 'import'), timed(CLI, 'import')]
    const summary = timed(CLI, 'summary', '--by', 'day', '--json')
    check('summary', JSON.parse(summary.printed).tokens.input)
    return { peer: peer.ms, first: first.ms, second: second.ms, summary: summary.ms }
  }
  const [{ peer, first, second, summary }] = medians([round])
  const size = `${show(SESSIONS)} sessions in ${megabytes(statSync(database).size)}`
  row('First `import`, over ccusage', `${size}: ${show(first)} ms and ${show(peer)} ms`, first / peer, 3)
  const again = `${show(second)} ms and ${show(summary)} ms`
  row('Second `import` and `summary --by day`, over ccusage', again, (second + summary) / peer, 1)

  const paths = [(await machineWith(SESSIONS / 10)).database, database]
  const [small, large] = paths.map((path) => probe('Node', ['import', path]).peak)
  row(
    'Peak memory of `import`, over that for a tenth',
    `${megabytes(large)} and ${megabytes(small)}`,
    large / small,
    1.5,
  )
  rmSync(home, { recursive: true })
}
