// `npm run soak`: 9,000 seeded faults against the state machine, then 1,000 kills of real processes on a real disk.
// `SOAK_FAULTS`, `SOAK_KILLS` and `SOAK_SEED` change that.
//
// A step is owed once a flush has covered it, once it is 250 ms old, or once its tokens can be found in the files. From
// then on the commands must show it, once. Only cutting its last copy out of the log lifts the debt. The processes also
// keep a store, as a host does, which is imported while they work. An import after their death makes all of it owed.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { existsSync, statSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'

import { Command, startNode } from './support/command.mjs'
import { exported } from './support/events.mjs'
import { readText, root, until, writeFiles } from './support/files.mjs'
import { evaluate } from './support/recording.mjs'

const { SOAK_FAULTS = '9000', SOAK_KILLS = '1000', SOAK_SEED = '1' } = process.env
const KILLS_PER_SESSION = 10
/** A kill may lose what is younger than this. */
const GRACE_MS = 250

// Each step has tokens of its own, with nine digits. It prints those that a flush has covered, and on standard error
// each step with the time of its end.
const WORK = `
  const { appendFileSync, writeSync } = await import('node:fs')
  const { storedMessages } = await import(${JSON.stringify(new URL('support/events.mjs', import.meta.url))})
  const session = new Session('s', { prefix: String(given.first) })
  const stream = async (happening) => {
    const events = [...happening]
    for (const message of storedMessages(events)) appendFileSync(given.store, '\\n' + JSON.stringify(message) + '\\n')
    for (const event of events) {
      recording.send([event])
      await new Promise((resolve) => setTimeout(resolve, 1))
    }
  }
  recording.send(session.round('start', { input: given.first }))
  writeSync(1, 'up\\n')
  for (let input = given.first + 1; ; input++) {
    if (input % 3 === 1) await stream(session.prompt('go'))
    await stream(session.step({ deltas: [...'01234'], input }))
    writeSync(2, input + ' ' + Date.now() + '\\n')
    if (input % 3 === 0) await stream(session.idle())
    if (input % 7 === 0 && recording.runtime.flush()) writeSync(1, input + '\\n')
  }`

const counts = { kills: 0, pairs: 0, prunes: 0, imports: 0, cuts: 0, steps: 0 }

/** @type {(text: string) => number[]} */
const tokensIn = (text) => [...text.matchAll(/"tokens":\{"input":(\d{9})\b/g)].map(([, tokens]) => Number(tokens))

/** @type {(seed: number) => Promise<void>} */
async function soakSession(seed) {
  let random = seed * 7919
  const below = (limit) => (random = (random * 48_271) % 2_147_483_647) % limit
  const command = new Command()
  const [log, snapshot] = [join(command.dirs.eventsDir, 's.log'), join(command.dirs.metricsDir, 's.json')]
  const linesOf = (path) => (existsSync(path) ? readText(path).split('\n').slice(0, -1) : [])
  const onDisk = () => {
    const steps = linesOf(snapshot).filter((line) => /^("steps":\[)?\{"id":"\w+","round"/.test(line))
    return new Set(tokensIn([...steps, ...linesOf(log).filter(isWhole)].join('\n')))
  }
  const prune = () => (counts.prunes++, command.text('prune', '--older-than', '0s', '--yes'))
  const store = join(command.home, 'store.jsonl')
  const importStore = async () => {
    const messages = linesOf(store)
      .filter(isWhole)
      .map((line) => JSON.parse(line))
    if (messages.length === 0) return []
    writeFiles(command.home, { 'export.json': exported('s', messages) })
    // Beside a recorder that rewrites its snapshot without pause, an import may give up and ask to be run again.
    const { code, out, err } = await until(async () => {
      const ending = await command.run('import', 'export.json')
      return !ending.err.includes('import it again later') && ending
    })
    assert.equal(code, 0, err + out)
    counts.imports++
    return messages.flatMap(({ info }) => info.tokens?.input ?? [])
  }
  let owed = new Set()

  const workAndDie = async (kill) => {
    const first = 100_000_002 + kill * 21_000
    const options = { dirs: command.dirs, checkpointFlushIntervalMs: [undefined, 0, 20][below(3)] }
    const [child, afterMs] = [startNode(evaluate({ options, first, store }, WORK)), below(400)]
    await until(
      () => child.out,
      'a recorder',
      () => child.err,
    )
    await delay(afterMs)
    const killedAt = Date.now()
    child.kill('SIGKILL')
    const { out, err } = await child.ended
    for (const [, tokens, at] of err.matchAll(/^(\d+) (\d+)\n/gm))
      if (Number(at) < killedAt - GRACE_MS) owed.add(Number(tokens))
    const flushed = Number(out.trim().split('\n').at(-1))
    for (let tokens = first; tokens <= flushed; tokens++) owed.add(tokens)
    counts.kills++
  }

  for (let kill = 0; kill < KILLS_PER_SESSION; kill++) {
    const [isPair, isPruned] = [below(4) === 0 && kill + 2 <= KILLS_PER_SESSION, below(3) === 0]
    counts.pairs += Number(isPair)
    await Promise.all([
      workAndDie(kill),
      isPair && workAndDie(++kill),
      isPruned && delay(below(400)).then(prune),
      below(2) === 0 && delay(below(600)).then(importStore),
    ])
    owed = new Set([...owed, ...onDisk()])
    if (below(4) === 0 && existsSync(log)) {
      const before = onDisk()
      truncateSync(log, Math.max(0, statSync(log).size - 1 - below(4000)))
      const after = onDisk()
      for (const tokens of before) if (!after.has(tokens)) owed.delete(tokens)
      counts.cuts++
    }
    if (below(5) === 0) await prune()
    if (below(4) === 0) owed = new Set([...owed, ...(await importStore())])
    if (owed.size === 0) continue
    const { steps, totals } = await command.json('export', 's', '--with-text')
    const billed = steps.filter(({ tokens }) => tokens).map(({ tokens }) => tokens.input)
    const found = new Set(billed)
    assert.deepEqual(
      {
        seed,
        lost: [...owed].filter((tokens) => !found.has(tokens)),
        doubled: billed.length - found.size + steps.filter(({ text }) => text.length > 5).length,
        total: totals.tokens.input,
      },
      { seed, lost: [], doubled: 0, total: billed.reduce((sum, tokens) => sum + tokens, 0) },
    )
  }
  counts.steps += owed.size
}

/** @type {(line: string) => boolean} */
function isWhole(line) {
  try {
    return Boolean(JSON.parse(line))
  } catch {
    return false
  }
}

if (SOAK_FAULTS !== '0') {
  const words = 'test --quiet --locked -p metrics-recorder --lib soak -- --nocapture'.split(' ')
  execFileSync('cargo', words, { cwd: root, stdio: 'inherit', env: { ...process.env, SOAK_FAULTS, SOAK_SEED } })
}

const seeds = Array.from({ length: Number(SOAK_KILLS) / KILLS_PER_SESSION }, (_, index) => Number(SOAK_SEED) + index)
const lane = async () => {
  while (seeds.length > 0) await soakSession(seeds.shift())
}
await Promise.all([lane(), lane(), lane()])
const { kills, pairs, prunes, imports, cuts, steps } = counts
console.log(
  `${kills} kills over ${steps} steps, with ${pairs} second recorders, ${prunes} prunes, ${imports} imports and ${cuts} cut logs`,
)
console.log('no token was lost or doubled')
