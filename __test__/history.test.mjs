// `import` of opencode's own stores, and of all that is on the machine. The real hosts' stores are in `hosts/`.

import assert from 'node:assert/strict'
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync, existsSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'

import { assertSound } from './support/checks.mjs'
import { Command } from './support/command.mjs'
import { jsonLines, readJson, scratchFolder, writeFiles } from './support/files.mjs'
import * as store from './support/store.mjs'
import { codexHeader, codexTurn } from './support/transcripts.mjs'

const { V1_TABLES, V2_TABLES, asFiles, at, billedSession, prompt, session, step, v2Message, v2Step } = store

class Machine extends Command {
  data = join(this.home, '.local/share/opencode')
  database = join(this.data, 'opencode.db')
  write = (changes, name = 'opencode.db') => store.writeStore(join(this.data, name), changes)
  path = (id) => join(this.dirs.metricsDir, `${id}.json`)
  snapshot = (id) => readJson(this.path(id))
  inputs = async () => Object.fromEntries((await this.json('list')).map((run) => [run.sessionId, run.tokens.input]))
}

/** A 1.x session of one prompt and one step. */
const run = (id, input, more, second = 0) => [
  session(id, second, more),
  ...prompt(id, second + 1),
  ...step(id, second + 2, input),
]

test('an empty list leads to import, which finds every agent and says what to try next', async () => {
  const machine = new Machine()
  assert.match(await machine.text('list'), /`opencode-metrics import`/)
  const { code, err } = await machine.run('import')
  assert.deepEqual([code, /found no sessions of opencode/.test(err), existsSync(machine.base)], [2, true, false])

  machine.write([...V1_TABLES, ...run('ses_a', 1000), session('ses_unused', 0)])
  const timestamp = '2020-01-01T10:00:00Z'
  writeFiles(machine.home, {
    '.codex/archived_sessions/old.jsonl': codexHeader('thread', '/w') + codexTurn(20),
    '.claude/projects/p/notes.json': '{}',
    '.claude/projects/p/c.jsonl': jsonLines([
      { type: 'user', sessionId: 'c', uuid: 'u', timestamp, message: { content: 'Hi' } },
    ]),
    '.pi/agent/sessions/p/s.jsonl': jsonLines([{ type: 'session', version: 3, id: 'p', timestamp, cwd: '/w' }]),
  })
  const first = await machine.run('import')
  assert.deepEqual([first.code, first.err], [0, ''])
  assert.match(first.out, /^opencode +1 +1\.0k +\$1\.00 +202\d-\d\d-\d\d +1$/m)
  for (const row of [/^Claude Code +1 /m, /^Codex +1 /m, /^pi +0 +1$/m]) assert.match(first.out, row)
  await machine.text(.../Try next: opencode-metrics (.*)/.exec(first.out)[1].split(' '))
  assert.match(await machine.text('import', '--lang', 'zh'), /没有新内容/)
  assert.doesNotMatch(await machine.text('import', '--format', 'codex'), /^opencode +\d/m)
})

test('an import names this machine for its own history, and none for a store that may be a copy', async () => {
  const machine = new Machine()
  machine.write([...V1_TABLES, ...run('ses_a', 1)])
  const imported = (...paths) => machine.text('import', ...paths).then(() => machine.snapshot('ses_a').header.machine)
  assert.equal(await imported(machine.database), null)
  assert.equal(await imported(), hostname())
  assert.equal(await imported(machine.database), hostname())
})

test('a second import writes only what has changed or gone, and leaves the store as it was', async () => {
  const machine = new Machine()
  machine.write([...V1_TABLES, ...['ses_a', 'ses_b', 'ses_c', 'ses_d', 'ses_e'].flatMap((id) => run(id, 1))])
  const before = readFileSync(machine.database)
  await machine.text('import')
  assert.match(await machine.text('import'), /^opencode +0 +5$[^]*Nothing new/m)
  assert.ok(before.equals(readFileSync(machine.database)))

  const untouched = statSync(machine.path('ses_a')).mtimeMs
  machine.write([...step('ses_b', 5, 20), ...run('ses_child', 300, { parent_id: 'ses_c' })])
  rmSync(machine.path('ses_d'))
  // As a power cut leaves it.
  writeFileSync(machine.path('ses_e'), '')
  assert.match(await machine.text('import'), /^opencode +4 /m)
  assert.deepEqual(await machine.inputs(), { ses_a: 1, ses_b: 21, ses_c: 301, ses_d: 1, ses_e: 1 })
  assert.equal(statSync(machine.path('ses_a')).mtimeMs, untouched)

  await machine.text('import', '--batch', 'old')
  assert.equal(machine.snapshot('ses_a').header.batch, 'old')
})

test('a session that brings its own labels is unchanged by a second import', async () => {
  const machine = new Machine()
  machine.write([
    ...V1_TABLES,
    ...run('ses_a', 1, { metadata: { batch: 'monday' } }),
    ...run('ses_b', 2, { title: 'Port it [job=list]' }),
  ])
  const stored = () => ['ses_a', 'ses_b'].map((id) => machine.snapshot(id))
  await machine.text('import', '--batch', 'laptop')
  const first = stored()
  assert.deepEqual(
    first.map(({ header }) => `${header.batch} ${header.job}`),
    ['monday notes', 'laptop list'],
  )
  assert.match(await machine.text('import'), /Nothing new/)
  assert.deepEqual(stored(), first)
})

test('subagents join their roots, a fork pays for its own work, and what the store lacks is null', async () => {
  const machine = new Machine()
  const pruned = { status: 'completed', input: {}, output: 'x', time: { start: at(2), end: at(3), compacted: at(9) } }
  machine.write([
    ...V1_TABLES,
    ...run('ses_z', 1, { metadata: { batch: 'monday' } }),
    ...step('ses_z', 4, 2, { parts: [{ type: 'tool', tool: 'read', callID: 'c', state: pruned }] }),
    ...run('ses_y', 20, { parent_id: 'ses_z' }),
    ...run('ses_x', 300, { parent_id: 'ses_y' }),
    ...run('ses_orphan', 4, { parent_id: 'ses_deleted' }),
    ...run('ses_one', 5, { parent_id: 'ses_other' }),
    ...run('ses_other', 6, { parent_id: 'ses_one' }),
    ...run('ses_fork', 1000),
    ...run('ses_fork', 7, {}, 50),
  ])
  await machine.text('import')
  assert.deepEqual(await machine.inputs(), { ses_z: 323, ses_orphan: 4, ses_one: 11, ses_fork: 7 })
  const snapshot = machine.snapshot('ses_z')
  assertSound(snapshot)
  const { header, totals, steps, subagents } = snapshot
  assert.deepEqual([header.imported, header.job, machine.snapshot('ses_fork').header.forked], [true, 'notes', true])
  assert.deepEqual(
    [totals.overhead.tokens, steps[0].request ?? null, steps[1].tools[0].status],
    [null, null, 'completed'],
  )
  assert.deepEqual(
    subagents.map(({ parentId }) => parentId),
    ['ses_z', 'ses_y'],
  )
})

test('a session that 2.x copied from 1.x counts once, whichever went on with it', async () => {
  const machine = new Machine()
  const copy = (id, input) => [v2Message(id, 1, 'user', { text: 'Port it' }), v2Step(id, 2, input)]
  const goOn = (id, second, input) => [v2Message(id, second, 'user', { text: 'More' }), v2Step(id, second + 1, input)]
  machine.write([
    ...V1_TABLES,
    ...V2_TABLES,
    ...run('ses_left', 1),
    billedSession('ses_left', 0, 1, 1),
    ...copy('ses_left', 1),
    // Its compaction has tokens in 1.x's rows only, and its title in the bill only.
    ...run('ses_on2', 1),
    ...step('ses_on2', 4, 20, { summary: true }),
    billedSession('ses_on2', 0, 4321, 4),
    ...copy('ses_on2', 1),
    ...goOn('ses_on2', 10, 300),
    ...run('ses_both', 1),
    billedSession('ses_both', 0, 21, 2),
    ...copy('ses_both', 1),
    ...goOn('ses_both', 10, 20),
    ...prompt('ses_both', 20, 'Back'),
    ...step('ses_both', 21, 300),
    // The bill that 2.x gives a fork of 1.x includes the copies.
    ...run('ses_fork', 1000),
    session('ses_fork', 5),
    billedSession('ses_fork', 5, 1007, 2),
    ...copy('ses_fork', 1000),
    ...goOn('ses_fork', 10, 7),
  ])
  await machine.text('import')
  assert.deepEqual(await machine.inputs(), { ses_left: 1, ses_on2: 4321, ses_both: 321, ses_fork: 7 })
  const [onTwo, both] = ['ses_on2', 'ses_both'].map(machine.snapshot)
  assert.deepEqual([onTwo.totals.overhead.tokens.input, onTwo.steps[1].kind], [4000, 'compaction'])
  assert.deepEqual(
    both.rounds.map(({ userMessage, status }) => [userMessage, status]),
    ['Port it', 'More', 'Back'].map((text) => [text, 'completed']),
  )
  ;[onTwo, both].forEach(assertSound)
})

test('a session that 1.x ran through /api/session has its rounds and exit codes, and an unknown cost', async () => {
  const machine = new Machine()
  const state = { status: 'completed', input: { command: 'false' }, content: [], structured: { exit: 1 } }
  const turn = (second, content) => [
    v2Message('ses_a', second, 'user', { text: 'Go' }),
    v2Step('ses_a', second + 1, 1, { cost: 0, content }),
  ]
  machine.write([
    ...V1_TABLES,
    ...V2_TABLES,
    'DROP TABLE session_v2',
    session('ses_a', 0),
    ...turn(1, [{ type: 'tool', id: 'c', name: 'bash', state }]),
    ...turn(1000, []),
  ])
  await machine.text('import')
  const { totals, rounds, steps } = machine.snapshot('ses_a')
  assert.deepEqual([totals.tokens.input, totals.cost, steps[0].tools[0].exitCode], [2, null, 1])
  assert.deepEqual(
    rounds.map(({ duration }) => duration),
    [2000, 2000],
  )
})

test('the older folders and other channels are read too, and of several copies the latest counts', async () => {
  const machine = new Machine()
  const files = asFiles([...run('ses_old', 1), ...run('ses_sub', 20, { parent_id: 'ses_old' }), ...run('ses_moved', 3)])
  writeFiles(join(machine.data, 'storage'), { ...files, 'session_diff/ses_old.json': '[]' })
  machine.write([...V1_TABLES, ...run('ses_moved', 3, { time_updated: at(9) }), ...step('ses_moved', 5, 40)])
  machine.write([...V1_TABLES, ...run('ses_beta', 5)], 'opencode-beta.db')
  // Windows allows no question mark in a name.
  const oddName = `mine/数据 #1${process.platform === 'win32' ? '' : '?'}.sqlite`
  machine.env.OPENCODE_DB = machine.write([...V1_TABLES, ...run('ses_chosen', 6)], oddName)
  await machine.text('import')
  const inData = { ses_old: 21, ses_moved: 43, ses_beta: 5 }
  assert.deepEqual(await machine.inputs(), { ...inData, ses_chosen: 6 })

  const named = async (path) => {
    const elsewhere = new Machine()
    const { code, err } = await elsewhere.run('import', path)
    assert.deepEqual([code, err], [0, ''])
    return elsewhere.inputs()
  }
  assert.deepEqual(await named(machine.env.OPENCODE_DB), { ses_chosen: 6 })
  assert.deepEqual(await named(join(machine.data, 'storage')), { ses_old: 21, ses_moved: 3 })
  assert.deepEqual(await named(machine.data), inData)
  const piece = await machine.run('import', join(machine.data, 'storage/session/global/ses_old.json'))
  assert.match(piece.err, /only a piece of a session: import .*storage$/m)
  renameSync(machine.data, join(machine.home, '.local/share/backup'))
  assert.deepEqual(await named(join(machine.home, '.local/share')), inData)
})

test('a run that the plugin recorded is completed where it is, and not doubled', async () => {
  const machine = new Machine()
  const recorded = '{ "of": "a later release" }'
  machine.write([
    ...V1_TABLES,
    ...['ses_logged', 'ses_desktop', 'ses_unknown', 'ses_parent'].flatMap((id) => run(id, 1)),
    ...run('ses_apart', 20, { parent_id: 'ses_parent' }),
  ])
  const desktop = '.config/ai.opencode.desktop/opencode-metrics-plugin'
  writeFiles(machine.home, { [`${desktop}/events/ses_desktop.log`]: '' })
  writeFiles(machine.base, { 'events/ses_logged.log': '', 'events/ses_apart.log': '' })
  writeFiles(machine.base, { 'metrics/ses_unknown.json': recorded })
  const { out, err } = await machine.run('import')
  assert.match(out, /IMPORTED .* SKIPPED\nopencode +3 .* 1$/m)
  assert.match(err, /skipped ses_unknown: .* holds something else/)
  const places = [machine.path('ses_desktop'), join(machine.home, desktop, 'metrics/ses_desktop.json')]
  assert.deepEqual(places.map(existsSync), [false, true])
  assert.equal(readFileSync(machine.path('ses_unknown'), 'utf8'), recorded)
  assert.equal(machine.snapshot('ses_parent').totals.tokens.input, 1)
})

test('a store is read while opencode holds its write lock, as of the last commit', async (t) => {
  const machine = new Machine()
  machine.write(V1_TABLES)
  const writer = spawn(...store.writerOf(machine.database), store.AS_BUN)
  t.after(() => writer.kill())
  const write = (changes) => (writer.stdin.write(`${JSON.stringify(changes)}\n`), once(writer.stdout, 'data'))
  await write([...run('ses_a', 1), 'BEGIN IMMEDIATE', ...step('ses_a', 5, 20)])
  await machine.text('import')
  assert.deepEqual(await machine.inputs(), { ses_a: 1 })
  await write(['COMMIT'])
  await machine.text('import')
  assert.deepEqual(await machine.inputs(), { ses_a: 21 })
})

test('a store that is not understood is named with the cause, and gives no snapshot', async () => {
  const known = [...V1_TABLES, ...run('ses_a', 1)]
  for (const [changes, cause] of [
    [['CREATE TABLE notes (text)'], /it has no table of sessions/],
    [[...known, 'ALTER TABLE part RENAME COLUMN data TO body'], /`part` has no column `data`/],
    [[...known, 'DROP TABLE part'], /it has no table of messages/],
    [[...known, 'CREATE TABLE session_v3 (id)'], /it has a table `session_v3`/],
    [[...known, `UPDATE message SET data = x'0801'`], /ses_a .* of a form that this release doesn't know/],
    [[...V2_TABLES, billedSession('ses_a', 0, 5, 1)], /ses_a .* has spent tokens but has no messages/],
    [undefined, /opencode\.db: file is not a database/],
  ]) {
    const machine = new Machine()
    if (changes) machine.write(changes)
    else writeFiles(machine.data, { 'opencode.db': 'no database'.repeat(100) })
    const { code, err } = await machine.run('import')
    assert.match(err, cause)
    assert.deepEqual([code > 0, existsSync(machine.path('ses_a'))], [true, false])
  }
})

test('a damaged row costs only itself, and an open 2.x message has its calls', async () => {
  const machine = new Machine()
  const open = v2Step('ses_b', 2, 0, { time: { created: at(2) }, tokens: undefined, cost: undefined })
  const state = { status: 'running', input: { command: 'sleep 9' } }
  const call = { type: 'tool', id: 'c', name: 'shell', state, time: { created: at(3), ran: at(4) } }
  machine.write([
    ...V1_TABLES,
    ...run('ses_a', 1),
    `UPDATE part SET data = '{"ty' WHERE data LIKE '%step-start%'`,
    ...V2_TABLES,
    billedSession('ses_b', 0, 0, 0),
    v2Message('ses_b', 1, 'user', { text: 'Wait' }),
    open,
    ['session_part', { message_id: open[1].id, session_id: 'ses_b', ordinal: 0, data: call }],
  ])
  assert.match(await machine.text('import'), /unreadable in 1 run/)
  const [damaged, cut] = ['ses_a', 'ses_b'].map(machine.snapshot)
  assert.deepEqual([damaged.totals.tokens.input, damaged.diagnostics.malformedEvents], [1, 1])
  assert.deepEqual([cut.status, cut.steps[0].tokens, cut.steps[0].tools[0].tool], ['aborted', null, 'shell'])
})

test('a session whose next step was due is aborted, and says when it waited to retry', async () => {
  const machine = new Machine()
  const retry = { attempt: 3, at: at(60), error: { message: 'Too many requests', status: 429 } }
  const asked = (id) => [session(id, 0, {}, 'session_v2'), v2Message(id, 1, 'user', { text: 'go' })]
  machine.write([
    ...V2_TABLES,
    ...asked('ses_asked'),
    ...asked('ses_between'),
    v2Step('ses_between', 3, 10, { finish: 'tool-calls' }),
    ...asked('ses_refused'),
    v2Message('ses_refused', 3, 'assistant', { content: [], retry }),
    ...asked('ses_retried'),
    v2Step('ses_retried', 3, 10, { retry }),
  ])
  await machine.text('import')
  const runs = Object.fromEntries((await machine.json('list')).map((item) => [item.sessionId, item]))
  assert.deepEqual(
    ['asked', 'between', 'refused', 'retried'].map((name) => runs[`ses_${name}`].status),
    ['aborted', 'aborted', 'aborted', 'completed'],
  )
  assert.match(runs.ses_refused.reason, /waits to be tried again/)
  assert.equal(machine.snapshot('ses_refused').failures[0].message, 'Too many requests')
})

test('a database with its log but no index is read from a folder that allows no writing', async (t) => {
  const [machine, disk] = [new Machine(), scratchFolder()]
  const mount = (...words) => spawnSync('mount', [...words, disk]).status === 0
  if (process.platform !== 'linux' || !mount('-t', 'tmpfs', 'tmpfs')) return t.skip('needs the right to mount a tmpfs')
  t.after(() => spawnSync('umount', ['--lazy', disk]))
  machine.write(V1_TABLES)
  const writer = spawn(...store.writerOf(machine.database), store.AS_BUN)
  t.after(() => writer.kill())
  writer.stdin.write(`${JSON.stringify(run('ses_a', 1000))}\n`)
  await once(writer.stdout, 'data')
  for (const name of ['opencode.db', 'opencode.db-wal']) copyFileSync(join(machine.data, name), join(disk, name))
  assert.ok(statSync(join(disk, 'opencode.db-wal')).size > 0 && mount('-o', 'remount,ro'))
  await machine.text('import', join(disk, 'opencode.db'))
  assert.deepEqual(await machine.inputs(), { ses_a: 1000 })
})
