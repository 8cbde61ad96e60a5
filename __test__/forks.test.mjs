// Forks of 1.x, on stores and events that are made up after their public source. The real Kilo is in `hosts/`.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'

import { assertSound } from './support/checks.mjs'
import { Command, startNode } from './support/command.mjs'
import { jsonLines, readJson, root, writeFiles } from './support/files.mjs'
import { V1_TABLES, at, prompt, session, step, writeStore } from './support/store.mjs'

const MIMO_TABLES = [
  ...V1_TABLES,
  "ALTER TABLE message ADD agent_id text NOT NULL DEFAULT 'main'",
  `CREATE TABLE external_import (source text, source_key text, session_id text, source_path text, source_mtime integer,
    time_imported integer, message_ids text)`,
]

/** Loads the plugin in a process that looks like a host's, feeds it events, and exits without `dispose`. */
const AS_HOST = `
  const [plugin, flags, events] = JSON.parse(process.argv[1])
  process.execArgv = flags
  const hooks = await (await import(plugin)).default.server({ directory: process.cwd() })
  for (const event of events) await hooks.event({ event })`

class Machine extends Command {
  write = (host, changes, name = `${host}.db`) => writeStore(join(this.home, '.local/share', host, name), changes)
  snapshot = (id) => readJson(this.dirs.metricsDir, `${id}.json`)
  runs = async () =>
    Object.fromEntries((await this.json('list')).map((run) => [run.sessionId, [run.source, run.tokens.input]]))

  async record(userAgent, rows) {
    const plugin = pathToFileURL(join(root, 'dist/plugin.js'))
    const given = JSON.stringify([plugin, userAgent ? [`--user-agent=${userAgent}`] : [], asEvents(rows)])
    const { code, err } = await startNode(['--input-type=module', '-e', AS_HOST, given], this).ended
    assert.equal(code, 0, err)
  }
}

/** The events that would have announced one session's rows. A message is announced before and after its parts. */
function asEvents([[, { id: sessionID, title, time_created: created }], ...rows]) {
  const event = (type, properties) => ({ type, properties: { sessionID, ...properties } })
  const messages = rows.filter(([table]) => table === 'message').map(([, row]) => row)
  const announce = ({ id, agent_id: agentID, data }) => {
    const info = { id, sessionID, agentID, ...data }
    const opening = { ...info, time: { created: data.time.created }, finish: undefined }
    const parts = rows.filter(([, row]) => row.message_id === id)
    return [
      event('message.updated', { info: opening }),
      ...parts.map(([, row]) => event('message.part.updated', { part: { id: row.id, messageID: id, ...row.data } })),
      event('message.updated', { info }),
    ]
  }
  const info = { id: sessionID, title, time: { created, updated: created } }
  return [event('session.created', { info }), ...messages.flatMap(announce), event('session.idle')]
}

const registering = (options) => JSON.stringify({ plugin: [['opencode-metrics-plugin-lite', options]] })
const turn = (id, second, input) => [...prompt(id, second), ...step(id, second + 1, input)]
const run = (id, input, more) => [session(id, 0, more), ...turn(id, 1, input)]
const idsOf = (rows) => rows.filter(([table]) => table === 'message').map(([, { id }]) => id)
const by = (agent_id, rows) => rows.map(([table, row]) => [table, table === 'message' ? { ...row, agent_id } : row])
const copyNote = (source, source_key, session_id, source_path, rows) => [
  'external_import',
  {
    source,
    source_key,
    session_id,
    source_path,
    time_imported: at(50),
    message_ids: rows && JSON.stringify(idsOf(rows)),
  },
]
const call = (tool, second, state) => ({
  type: 'tool',
  tool,
  callID: `call_${second}`,
  state: {
    status: 'completed',
    input: {},
    output: 'found',
    time: { start: at(second), end: at(second + 1) },
    ...state,
  },
})

test("each host's store is found unasked, by its folder and by its file, and names its runs", async () => {
  const machine = new Machine()
  machine.write('opencode', [...V1_TABLES, ...run('ses_o', 1)])
  machine.write('kilo', [...V1_TABLES, ...run('ses_k', 2)], 'opencode-beta.db')
  const deveco = machine.write('deveco', [...V1_TABLES, ...run('ses_d', 3, { version: '2.0.0' })])
  machine.env.MIMOCODE_HOME = join(machine.home, 'mimo')
  writeStore(join(machine.home, 'mimo/data/mimocode.db'), [...MIMO_TABLES, ...run('ses_m', 4)])
  await machine.text('import', '--format', 'kilo')
  assert.deepEqual(await machine.runs(), { ses_k: ['kilo', 2] })
  assert.match(await machine.text('import'), /^DevEco Code +1 /m)
  const all = { ses_o: ['opencode', 1], ses_k: ['kilo', 2], ses_d: ['deveco', 3], ses_m: ['mimocode', 4] }
  assert.deepEqual(await machine.runs(), all)
  assert.match(await machine.text('summary', '--by', 'host'), /deveco 2\.0\.0/)

  const unnamed = writeStore(join(machine.home, 'backup.sqlite'), [...V1_TABLES, ...run('ses_d', 3)])
  for (const words of [[deveco], [join(deveco, '..')], [unnamed, '--format', 'deveco']]) {
    const other = new Machine()
    await other.text('import', ...words)
    assert.deepEqual(await other.runs(), { ses_d: all.ses_d })
  }
})

test('a recording that was called opencode gets its name from an import, and keeps it', async () => {
  const machine = new Machine()
  const rows = run('ses_k', 2)
  // What Kilo leaves in the environment of its shell says nothing of the host that is started there.
  Object.assign(machine.env, { KILO: '1', KILO_PID: '1' })
  await machine.record(undefined, rows)
  assert.deepEqual(await machine.runs(), { ses_k: ['opencode', 2] })
  machine.write('kilo', [...V1_TABLES, ...rows])
  await machine.text('import')
  assert.deepEqual(await machine.runs(), { ses_k: ['kilo', 2] })

  await machine.text(
    'import',
    writeStore(join(machine.home, 'backup.db'), [...V1_TABLES, ...rows, ...turn('ses_k', 5, 10)]),
  )
  assert.deepEqual(await machine.runs(), { ses_k: ['kilo', 12] })
})

test('a session is imported under the inline options of its own host', async () => {
  const machine = new Machine()
  writeFiles(machine.home, {
    '.config/opencode/opencode.json': registering({}),
    '.config/deveco/deveco.jsonc': registering({ enabled: false }),
  })
  machine.write('opencode', [...V1_TABLES, ...run('ses_o', 1)])
  machine.write('deveco', [...V1_TABLES, ...run('ses_d', 3)])
  await machine.text('import')
  assert.deepEqual(await machine.runs(), { ses_o: ['opencode', 1] })
})

test("a fork's choice of sessions holds for no other program", async () => {
  const machine = new Machine()
  writeFiles(machine.home, { '.config/deveco/deveco.jsonc': registering({ agents: ['hmos-*'] }) })
  machine.write('opencode', [...V1_TABLES, ...run('ses_o', 1)])
  machine.write('deveco', [...V1_TABLES, ...run('ses_d', 3)])
  await machine.text('import')
  assert.deepEqual(await machine.runs(), { ses_o: ['opencode', 1] })
})

test("a session that went on in two hosts has the work of both, unless one's options keep its own out", async () => {
  for (const [options, input] of [
    [{}, 321],
    [{ enabled: false }, 301],
  ]) {
    const machine = new Machine()
    writeFiles(machine.home, {
      '.config/opencode/opencode.json': registering(options),
      '.config/kilo/kilo.json': registering({}),
    })
    machine.write('opencode', [...V1_TABLES, ...run('ses_a', 1), ...turn('ses_a', 10, 20)])
    machine.write('kilo', [...V1_TABLES, ...run('ses_a', 1, { time_updated: at(30) }), ...turn('ses_a', 20, 300)])
    await machine.text('import')
    assert.deepEqual(await machine.runs(), { ses_a: ['kilo', input] })
  }
})

test("--format doesn't rename the runs in another host's own folder", async () => {
  const machine = new Machine()
  await machine.run('import', machine.write('opencode', [...V1_TABLES, ...run('ses_o', 1)]), '--format', 'kilo')
  await machine.text('import')
  assert.deepEqual(await machine.runs(), { ses_o: ['opencode', 1] })
})

test('the commands read the folders of every host that loads the plugin', async () => {
  const machine = new Machine()
  for (const [host, file] of Object.entries({ opencode: 'opencode.json', deveco: 'deveco.jsonc' })) {
    const metricsDir = join(machine.home, host, 'metrics')
    writeFiles(machine.home, { [`.config/${host}/${file}`]: registering({ dirs: { metricsDir } }) })
    const store = machine.write(host, [...V1_TABLES, ...run(`ses_${host}`, 1)])
    await machine.text('import', store, '--metrics-dir', metricsDir)
  }
  assert.deepEqual(await machine.runs(), { ses_opencode: ['opencode', 1], ses_deveco: ['deveco', 1] })
})

test("MiMo Code's copy of a transcript counts nothing, and the work that follows it counts", async () => {
  const machine = new Machine()
  const line = (type, message) => ({ type, sessionId: 'cc1', uuid: type, timestamp: new Date(at(1)), message })
  const answer = { id: 'm', content: [], stop_reason: 'end_turn', usage: { input_tokens: 100, output_tokens: 1 } }
  const original = join(machine.home, '.claude/projects/notes/cc1.jsonl')
  writeFiles(machine.home, {
    '.claude/projects/notes/cc1.jsonl': jsonLines([line('user', { content: 'Port it' }), line('assistant', answer)]),
  })
  const [continued, untouched, early] = ['ses_a', 'ses_b', 'ses_c'].map((id) => run(id, 100, { version: '2.1.3' }))
  const database = machine.write('mimocode', [
    ...MIMO_TABLES,
    ...[continued, untouched, early, turn('ses_a', 60, 7), turn('ses_c', 60, 9)].flat(),
    copyNote('cc', 'cc1', 'ses_a', original, continued),
    copyNote('codex', 'rollout', 'ses_b', join(machine.home, 'gone.jsonl'), untouched),
    copyNote('cc', 'cc2', 'ses_c', original, null),
  ])
  const { code, err } = await machine.run('import')
  assert.deepEqual(
    [code, await machine.runs()],
    [0, { cc1: ['claude', 100], ses_a: ['mimocode', 7], ses_c: ['mimocode', 9] }],
  )
  assert.ok(err.includes(database) && err.includes('For 1 of them the original is not on this machine'), err)
  const { header, rounds } = machine.snapshot('ses_a')
  assert.deepEqual([header.forkedFrom, header.hostVersion, header.startTime, rounds.length], ['cc1', null, at(60), 1])
})

test("an export of MiMo Code's copy of a transcript counts only the work that follows the copy", async () => {
  const machine = new Machine()
  const hex = (clock) => `${clock.toString(16).padStart(9, '0')}001${'a'.repeat(14)}`
  const idAt = (second) => `msg_${hex(at(second) % 2 ** 36)}`
  const [continued, untouched, fresh] = [48, 49, 0].map((second) => `ses_${hex(2 ** 36 - 1 - (at(second) % 2 ** 36))}`)
  const message = ([[, { data }], ...parts], madeAt, more) => ({
    info: { ...data, id: idAt(madeAt), ...more },
    parts: parts.map(([, part]) => ({ ...part.data, id: part.id, messageID: idAt(madeAt) })),
  })
  const copied = (id) => [
    message(prompt(id, 0), 50, { agent: 'main' }),
    message(step(id, 1, 100).slice(0, 1), 51, { agent: 'main', mode: 'build' }),
  ]
  // A user's own agent may have that name too.
  const own = (id) => [
    message(prompt(id, 60), 60, { agent: 'main' }),
    message(step(id, 61, 7), 61, { agent: 'main', mode: 'main' }),
  ]
  const exported = (id, messages) =>
    JSON.stringify({ info: { id, directory: '/work/notes', time: { created: at(0) } }, messages })
  writeFiles(machine.home, {
    'exports/a.json': exported(continued, [...copied(continued), ...own(continued)]),
    'exports/b.json': exported(untouched, copied(untouched)),
    // This one was made at its own time, by a client whose clock is fast.
    'exports/c.json': exported(fresh, [message(prompt(fresh, 0), 9, { agent: 'main' }), own(fresh)[1]]),
  })
  const { out, err } = await machine.run('import', join(machine.home, 'exports'), '--format', 'mimocode')
  assert.deepEqual(await machine.runs(), { [continued]: ['mimocode', 7], [fresh]: ['mimocode', 7] })
  assert.match(out + err, new RegExp(`${untouched}.*copied from another agent`))
  assert.equal(machine.snapshot(fresh).rounds[0].userMessage, 'Port it')
  const { header, rounds } = machine.snapshot(continued)
  assert.deepEqual([header.forked, rounds.map(({ startTime }) => startTime)], [true, [at(60)]])
})

test("MiMo Code's copy of an opencode session is one run with its original, which may be gone or have gone on", async () => {
  const machine = new Machine()
  const [same, lost, split] = [run('ses_a', 1), run('ses_b', 2), run('ses_c', 4)]
  machine.write('opencode', [...V1_TABLES, ...same, ...split, ...turn('ses_c', 70, 40)])
  const notes = [same, lost, split].map((rows) =>
    copyNote('opencode', rows[0][1].id, rows[0][1].id, 'opencode.db', rows),
  )
  machine.write('mimocode', [...MIMO_TABLES, ...same, ...lost, ...split, ...turn('ses_c', 60, 400), ...notes])
  for (const words of [[], ['--format', 'opencode'], []]) {
    await machine.text('import', ...words)
    assert.deepEqual(await machine.runs(), { ses_a: ['opencode', 1], ses_b: ['opencode', 2], ses_c: ['mimocode', 444] })
    assert.deepEqual(
      machine.snapshot('ses_c').steps.filter(({ reverted }) => reverted),
      [],
    )
  }
})

/** The snapshots that a recording and an import make of one session's rows. */
async function witnesses(host, tables, rows) {
  const [recorder, importer] = [new Machine(), new Machine()]
  await recorder.record(`${host}/0.2.6`, rows)
  importer.write(host, [...tables, ...rows])
  await importer.text('import')
  const snapshots = [recorder, importer].map((machine) => machine.snapshot(rows[0][1].id))
  snapshots.forEach(assertSound)
  assert.deepEqual(
    snapshots.map(({ header, status }) => [header.source, status]),
    [
      [host, 'completed'],
      [host, 'completed'],
    ],
  )
  return snapshots
}

test("a subagent inside its parent's session is a subagent, and its prompt is no round", async () => {
  const spawn = call('actor', 2, { metadata: { sessionId: 'ses_m', actorId: 'explore-1' } })
  const helper = [
    ...prompt('ses_m', 3),
    ...step('ses_m', 4, 20, { agent: 'explore', finish: 'tool-calls', parts: [call('grep', 4)] }),
    ...step('ses_m', 6, 30, { agent: 'explore' }),
  ]
  const rows = [
    session('ses_m', 0),
    ...prompt('ses_m', 1),
    ...step('ses_m', 2, 1, { finish: 'tool-calls', parts: [spawn] }),
    ...by('explore-1', helper),
    ...step('ses_m', 8, 2),
  ]
  for (const { rounds, steps, subagents, totals, diagnostics } of await witnesses('mimocode', MIMO_TABLES, rows)) {
    assert.deepEqual([rounds.length, steps.length, totals.tokens.input, diagnostics.warnings], [1, 2, 53, []])
    const told = subagents.map((child) => [child.agent, child.status, child.steps.map(({ tools }) => tools.length)])
    assert.deepEqual(told, [['explore', 'completed', [1, 0]]])
  }
})

test("DevEco Code's snipping is pruning, and its mark is no prompt", async () => {
  const read = call('read', 2)
  const [mark, markPart] = prompt('ses_d', 5)
  const rows = [
    session('ses_d', 0),
    ...prompt('ses_d', 1),
    ...step('ses_d', 2, 1, { parts: [read] }),
    mark,
    ['part', { ...markPart[1], data: { type: 'snip', tokensFreed: 900 } }],
    ...turn('ses_d', 6, 2),
  ]
  read.state.time.snipped = at(5)
  const machine = new Machine()
  machine.write('deveco', [...V1_TABLES, ...rows])
  await machine.text('import')
  const { rounds, steps } = machine.snapshot('ses_d')
  assert.deepEqual([rounds.length, steps[0].tools.map(({ prunedAt }) => prunedAt)], [2, [at(5)]])
})

test("doctor finds a fork's registration and its stale cache, and says which host lacks the plugin", async () => {
  const machine = new Machine()
  const cached = '.cache/deveco/packages/opencode-metrics-plugin-lite@latest/node_modules/opencode-metrics-plugin-lite'
  writeFiles(machine.home, {
    '.deveco/deveco.jsonc': '{ "plugin": ["opencode-metrics-plugin-lite"] }',
    '.local/share/deveco/log/1.log': '',
    '.local/share/mimocode/log/1.log': '',
    [`${cached}/package.json`]: '{ "version": "0.0.1" }',
  })
  const { hosts, problems } = JSON.parse((await machine.run('doctor', '--json')).out)
  assert.deepEqual([hosts.deveco.endsWith('deveco.jsonc'), hosts.mimocode], [true, null])
  assert.match(
    problems.join('\n'),
    /restart DevEco Code.*\nMiMo Code .* mimocode\.json\nDevEco Code's cache .* \(0\.0\.1\)/,
  )
})
