// A run is the union of what its recorders and imports saw, and an import keeps to each session's own options.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { appendFileSync, existsSync, readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command, startNode } from './support/command.mjs'
import { exported, Session, storedMessages, ticking } from './support/events.mjs'
import { dirsIn, jsonLines, readAll, readJson, scratchFolder, until, writeFiles } from './support/files.mjs'
import { evaluate, Recording } from './support/recording.mjs'
import * as store from './support/store.mjs'
import { codexHeader, codexTurn } from './support/transcripts.mjs'

const SECRET = 'sk-ant-api03-LEAKED0123456789abcdefLEAKED'
const begin = (id = 's', more = {}) => new Session(id, { clock: ticking(Date.now() - 36e5), ...more })
const costs = async (command, ...flags) => (await command.json('list', ...flags)).map(({ cost }) => cost)
const stored = (command, id = 's') => readJson(command.dirs.metricsDir, `${id}.json`)

function importing(command, session, ...rounds) {
  const file = `${session.id}.export.json`
  writeFiles(command.home, { [file]: exported(session.id, storedMessages(rounds.flat()), session.directory) })
  return command.text('import', file)
}

function record(dirs, ...events) {
  new Recording({ dirs }).save(...events).runtime.dispose()
}

/** 1.x tells the sum of a session's steps whenever it describes the session. */
const summed = (session, input, steps, cost) => {
  const tokens = { input, output: 10 * steps, reasoning: 5 * steps, cache: { read: 20 * steps, write: 0 } }
  return [session.event('session.updated', { info: { id: session.id, tokens, cost } })]
}

test('a session that ran without the plugin has a gap until import completes its recording', async () => {
  const [command, session] = [new Command(), begin()]
  const [before, first, between, last] = [40, 0.5, 2, 0.25].map((cost) => session.round(`$${cost}`, { cost }))
  record(command.dirs, summed(session, 100, 1, 40), first)
  assert.equal(stored(command).totals.unrecorded.cost, 40)
  assert.equal((await command.run('check', '--max-cost', '5')).code, 1)

  assert.match(await importing(command, session, before, first), /^completed s, whose recording lacked 1 step/)
  assert.match(await importing(command, session, before, first), /^kept s: the plugin recorded all of it/)
  await command.text('check', '--max-cost', '41')

  record(command.dirs, summed(session, 300, 3, 42.5), last)
  assert.equal(stored(command).totals.unrecorded.cost, 2)
  await importing(command, session, before, first, between, last)
  const { header, digest, rounds, steps } = stored(command)
  assert.deepEqual(
    [
      header.imported,
      digest.gaps,
      rounds.map(({ userMessage, cost }) => [userMessage, cost]),
      steps.map(({ round }) => round),
    ],
    [false, [], [40, 0.5, 2, 0.25].map((cost) => [`$${cost}`, cost]), [1, 2, 3, 4]],
  )
})

test('import finishes a step whose end its recorder never heard', async () => {
  const [command, session] = [new Command(), begin()]
  const round = session.round('go', { cost: 1 }, { cost: 2 })
  const heard = round.slice(
    0,
    round.findLastIndex((event) => event.properties.part?.type === 'step-finish'),
  )
  const body = 'recording.save(given.heard); process.kill(process.pid, "SIGKILL")'
  await startNode(evaluate({ options: { dirs: command.dirs }, heard }, body)).ended
  assert.deepEqual(await costs(command), [1])
  await importing(command, session, round)
  const [{ cost, outcome }] = await command.json('list')
  assert.deepEqual([cost, outcome, stored(command).digest.gaps], [3, 'done', []])
})

test('two halves in two folders are one run, and the latest label counts in any order', async () => {
  const [command, session, other] = [new Command(), begin(), dirsIn(scratchFolder())]
  const inBatch = (batch, dirs, ...events) => new Recording({ dirs, batch }).save(...events).runtime.dispose()
  inBatch('mon', command.dirs, session.create(), session.round('first', { cost: 40 }))
  inBatch('tue', other, summed(session, 100, 1, 40), session.round('second', { cost: 0.5 }))
  const folders = [command.dirs, other].map(({ metricsDir }) => ['--metrics-dir', metricsDir])
  await command.text('label', 's', '--set-job', 'early', ...folders[1])
  await command.text('label', 's', '--set-job', 'late', ...folders[0])
  for (const flags of [folders.flat(), folders.toReversed().flat()]) {
    const runs = await command.json('list', ...flags)
    assert.deepEqual(
      runs.map(({ cost, job }) => [cost, job]),
      [[40.5, 'late']],
    )
    await command.text('check', 's', '--max-cost', '41', ...flags)
    assert.deepEqual(await costs(command, '--batch', 'mon', ...flags), [40])
  }
})

test('a second import keeps the steps that a revert has deleted, on 1.x and 2.x', async () => {
  const { V1_TABLES, V2_TABLES, billedSession, prompt, session, step, v2Message, v2Step } = store
  const turn = (second, input) => [...prompt('one', second), ...step('one', second + 1, input)]
  const v2Turn = (second, input) => [v2Message('two', second, 'user', { text: 'go' }), v2Step('two', second + 2, input)]
  const command = new Command()
  const write = (name, rows) => store.writeStore(join(command.home, name), rows)
  for (const [name, second, input, bill] of [
    ['a', 10, 80_000, [81_000, 2]],
    ['b', 20, 1000, [82_000, 3]],
  ]) {
    const v1 = write(`${name}1.db`, [...V1_TABLES, session('one', 0), ...turn(1, 1000), ...turn(second, input)])
    const v2 = write(`${name}2.db`, [
      ...V2_TABLES,
      billedSession('two', 0, ...bill),
      ...v2Turn(1, 1000),
      ...v2Turn(second, input),
    ])
    await command.text('import', v1, v2)
  }
  assert.deepEqual(await costs(command), [82, 82])
  for (const { steps, totals } of [stored(command, 'one'), stored(command, 'two')])
    assert.deepEqual([steps.map(({ reverted }) => reverted), totals.overhead.cost ?? 0], [[false, true, false], 0])
})

function claudeTurn(sessionId, minute, input, more = {}) {
  const line = (type, second, message) => {
    const timestamp = `2020-01-01T10:0${minute}:0${second}Z`
    return { type, sessionId, uuid: `${type}${minute}`, timestamp, cwd: '/w', message, ...more }
  }
  const usage = { input_tokens: input, output_tokens: 0 }
  const answer = { id: `m${minute}`, content: [], stop_reason: 'end_turn', usage }
  return jsonLines([line('user', 0, { content: 'go' }), line('assistant', 5, answer)])
}

const inputs = async (command) =>
  Object.fromEntries((await command.json('list')).map(({ sessionId, tokens }) => [sessionId, tokens.input]))

test('a second import keeps a subagent whose file is gone, and adds the new turns', async () => {
  const command = new Command()
  const child = claudeTurn('s', 2, 300, { isSidechain: true, agentId: 'a1' })
  writeFiles(command.home, { 'in/s.jsonl': claudeTurn('s', 1, 1), 'in/s/subagents/agent-a1.jsonl': child })
  await command.text('import', 'in')
  rmSync(join(command.home, 'in/s'), { recursive: true })
  appendFileSync(join(command.home, 'in/s.jsonl'), claudeTurn('s', 3, 20))
  await command.text('import', 'in')
  assert.deepEqual([await inputs(command), stored(command).rounds.length], [{ s: 321 }, 2])
  assert.match(await command.text('import', 'in/s.jsonl'), /^unchanged s/)
})

test('steps that the reader numbers itself are not doubled by a second import', async () => {
  const command = new Command()
  writeFiles(command.home, { 'a.jsonl': codexHeader('t', '/w') + codexTurn(20) })
  await command.text('import', 'a.jsonl')
  const path = join(command.dirs.metricsDir, 't.json')
  writeFiles(command.dirs.metricsDir, { 't.json': JSON.stringify(readJson(path)).replaceAll('"t-', '"t-older-') })
  await command.text('import', 'a.jsonl')
  assert.deepEqual([await inputs(command), stored(command, 't').steps.length], [{ t: 20 }, 1])
})

test('a fork that names no origin counts once, though that origin is only an import by now', async () => {
  const command = new Command()
  writeFiles(command.home, { 'in/origin.jsonl': claudeTurn('origin', 1, 100) })
  await command.text('import', 'in')
  rmSync(join(command.home, 'in/origin.jsonl'))
  writeFiles(command.home, { 'in/fork.jsonl': claudeTurn('fork', 1, 100) + claudeTurn('fork', 2, 7) })
  await command.text('import', 'in')
  assert.deepEqual(
    [await inputs(command), stored(command, 'fork').header.forkedFrom],
    [{ origin: 100, fork: 7 }, 'origin'],
  )
})

test('the log of an imported run that was resumed and killed counts', async () => {
  const [command, session] = [new Command(), begin()]
  await importing(command, session, session.round('first', { cost: 1 }))
  const events = [...session.prompt('more'), ...session.step({ cost: 50 })]
  const options = { dirs: command.dirs, checkpointFlushIntervalMs: 0 }
  const child = startNode(
    evaluate({ options, events }, 'recording.send(given.events); setInterval(() => recording, 1000)'),
  )
  await until(() => readAll(command.dirs.eventsDir).includes('"completed"'), 'the step in the log')
  child.kill('SIGKILL')
  await child.ended
  assert.deepEqual(await costs(command), [51])
})

test('a run that was imported during its last step ends as its recorder, or a later import, says', async () => {
  for (const isRecorded of [true, false]) {
    const [command, session] = [new Command(), begin()]
    const round = session.round('go', { cost: 1 })
    const cut = round.findIndex((event) => event.properties.part?.type === 'step-finish')
    await importing(command, session, round.slice(0, cut))
    assert.equal(stored(command).digest.stopCause, 'transcript-ends')
    if (isRecorded) record(command.dirs, round.slice(cut))
    else await importing(command, session, round)
    assert.deepEqual([stored(command).status, stored(command).totals.cost], ['completed', 1])
  }
})

test('two imports at once both succeed', async () => {
  const command = new Command()
  const ids = Array.from({ length: 60 }, (_, index) => `t${index}`)
  writeFiles(
    command.home,
    Object.fromEntries(ids.map((id) => [`.codex/sessions/${id}.jsonl`, codexHeader(id, '/w') + codexTurn(1)])),
  )
  const results = await Promise.all([1, 2, 3].map(() => command.run('import')))
  assert.deepEqual([results.map(({ code }) => code), (await costs(command)).length], [[0, 0, 0], 60])
})

test("import follows each session's own directory, and never unmasks", async () => {
  const command = new Command()
  const project = (name, options) => {
    writeFiles(command.home, { [`${name}/.opencode/opencode-metrics.json`]: JSON.stringify(options) })
    return begin(name, { directory: join(command.home, name) })
  }
  const [off, picky, open] = [
    project('off', { enabled: false }),
    project('picky', { agents: ['port*'] }),
    project('open', { redact: true }),
  ]
  assert.match(await importing(command, off, off.round('PRIVATE')), /^left out off/)
  const refused = picky.round('PRIVATE', { agent: 'plan' })
  assert.match(await importing(command, picky, refused), /^left out picky/)
  await importing(command, picky, refused, picky.round('wanted', { agent: 'porter' }))
  assert.deepEqual(
    stored(command, 'picky').rounds.map(({ userMessage, steps }) => [userMessage, steps]),
    [['wanted', 1]],
  )

  const round = open.round(SECRET)
  await importing(command, open, round)
  project('open', { redact: false })
  await importing(command, open, round, open.round('more'))
  assert.equal(stored(command, 'open').rounds.length, 2)
  assert.doesNotMatch(readAll(command.dirs.metricsDir), /PRIVATE|LEAKED/)
})

test(
  'git takes nothing from a folder that import has made in a project, and import says where that is',
  { skip: 'UNDER_WINE' in process.env && 'needs git for Windows' },
  async () => {
    const [command, session] = [new Command(), begin()]
    writeFiles(command.home, { '.opencode/opencode-metrics.json': '{ "dirs": { "metricsDir": "runs/metrics" } }' })
    execFileSync('git', ['init', '--quiet'], { cwd: command.home })
    assert.match(await importing(command, session, session.round('go')), /The snapshots are in .*runs.metrics/)
    assert.ok(existsSync(join(command.home, 'runs/metrics/s.json')))
    assert.equal(
      execFileSync('git', ['status', '--porcelain', '-uall', 'runs'], { cwd: command.home, encoding: 'utf8' }),
      '',
    )
  },
)

test('what prune has deleted stays deleted, with the files that were set aside', async () => {
  const [command, session] = [new Command(), begin()]
  const old = session.round('PRIVATE', { cost: 1 })
  await importing(command, session, old)
  writeFiles(command.dirs.metricsDir, { 's.json.unreadable-1': 'PRIVATE', 'gone.json.unreadable-2': 'PRIVATE' })
  await command.text('prune', '--older-than', '0s', '--snapshots', '--yes')
  assert.match(await importing(command, session, old), /^left out s: it was pruned/)
  assert.deepEqual(
    readdirSync(command.dirs.metricsDir).filter((name) => !name.startsWith('.')),
    [],
  )
  await importing(command, session, old, session.round('later', { cost: 2 }))
  assert.deepEqual([await costs(command), readAll(command.dirs.metricsDir).includes('PRIVATE')], [[2], false])
})

test("import finds a project's own folder and options from elsewhere, also for a directory that is gone", async () => {
  const command = new Command()
  const project = join(command.home, 'project')
  const configure = (options) =>
    writeFiles(project, { '.git/HEAD': '', '.opencode/opencode-metrics.json': JSON.stringify(options) })
  const [dirs, session] = [dirsIn(join(project, 'runs')), begin('s', { directory: join(project, 'out/gone') })]
  const rounds = [40, 0.5].map((cost) => session.round('go', { cost }))
  configure({ enabled: false })
  assert.match(await importing(command, session, ...rounds), /^left out s/)
  configure({ dirs })
  record(dirs, rounds[1])
  await importing(command, session, ...rounds)
  assert.deepEqual([await costs(command), await costs(command, '--metrics-dir', dirs.metricsDir)], [[], [40.5]])
})

test('an import with another batch gives that only to new rounds', async () => {
  const command = new Command()
  const inBatch = async (batch) => (await command.json('list', '--batch', batch)).map(({ tokens }) => tokens.input)
  writeFiles(command.home, { 's.jsonl': claudeTurn('s', 1, 40) })
  await command.text('import', 's.jsonl', '--batch', 'wed')
  assert.match(await command.text('import', 's.jsonl', '--batch', 'thu'), /^unchanged/)
  appendFileSync(join(command.home, 's.jsonl'), claudeTurn('s', 2, 5))
  await command.text('import', 's.jsonl', '--batch', 'thu')
  await command.text('import', 's.jsonl')
  assert.deepEqual([await inBatch('wed'), await inBatch('thu')], [[40], [5]])
})

test('a step that began where a pruned import ended is imported', async () => {
  const [command, turn] = [new Command(), claudeTurn('s', 1, 40)]
  writeFiles(command.home, { 's.jsonl': `${turn.split('\n')[0]}\n` })
  await command.text('import', 's.jsonl')
  await command.text('prune', '--older-than', '0s', '--snapshots', '--yes')
  writeFiles(command.home, { 's.jsonl': turn })
  await command.text('import', 's.jsonl')
  assert.deepEqual([await inputs(command), stored(command).rounds], [{ s: 40 }, []])
})
