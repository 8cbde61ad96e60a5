// The API, and through it every option.

import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import { createMetricsEngine, createMetricsRuntime } from '../dist/api.js'
import { baseIn, homeAt, startNode } from './support/command.mjs'
import { Session } from './support/events.mjs'
import {
  dirsIn,
  readAll,
  readJson,
  readJsonLines,
  readText,
  scratchFolder,
  until,
  writeFiles,
} from './support/files.mjs'
import { evaluate, Recording } from './support/recording.mjs'

test('a session leaves a snapshot and a log in which deltas are joined', () => {
  const session = new Session('one')
  const recording = new Recording().save(
    session.create(),
    session.round('Hi', { deltas: ['a', 'b', '\ud83c', '\udf89'] }),
  )
  const { status, totals, steps } = recording.read('one')
  assert.deepEqual([status, totals.tokens.total, totals.cost, steps[0].text], ['completed', 135, 0.25, 'ab🎉'])
  const deltas = readJsonLines(recording.logPath('one')).filter(({ event }) => event.type === 'message.part.delta')
  assert.deepEqual(
    deltas.map(({ at, event }) => [typeof at, event.properties.delta]),
    [['number', 'ab🎉']],
  )
})

test('a checkpoint comes without a further event, unless the interval is 0', async () => {
  const [session, manual] = [new Session('open'), new Recording({ checkpointFlushIntervalMs: 0 })]
  const events = [...session.prompt('Hi'), ...session.step({ deltas: ['so ', 'far'], isOpen: true })]
  const timed = new Recording().send(events)
  manual.send(events)
  await until(
    () => timed.read('open').steps[0].text === 'so far' && /"delta":"(so )?far"/.test(readText(manual.logPath('open'))),
  )
  assert.ok(!existsSync(manual.path('open')))
  manual.send(session.idle())
  await until(() => manual.read('open'))
})

test('onFlush gets the newest snapshot before flush and dispose return, and may throw', () => {
  const [seen, session] = [[], new Session('s')]
  const onFlush = (id, snapshot) => {
    seen.push([id, snapshot.totals.rounds])
    throw new Error('a fault of the caller')
  }
  const recording = new Recording({ onFlush }).save(session.round('one'))
  assert.deepEqual(seen, [['s', 1]])
  recording.send(session.round('two')).runtime.engine.dispose()
  assert.deepEqual(seen.at(-1), ['s', 2])
  recording.runtime.eventLogger.dispose()
  recording.runtime.dispose()
  assert.equal(recording.save(session.round('too late')).read('s').totals.rounds, 2)
})

test('without the event log there is no step text, and the snapshot is enough to go on from', () => {
  const first = new Recording({}, createMetricsEngine).save(new Session('s').round('one'))
  const second = new Recording({ dirs: first.dirs, eventLogging: false }).save(
    new Session('s', { prefix: 'b' }).round('two'),
  )
  const { totals, steps, header } = second.read('s')
  assert.deepEqual(
    [totals.cost, steps.map(({ text }) => text), header.textRecorded, second.runtime.eventLogger],
    [0.5, ['', ''], false, undefined],
  )
  assert.ok(!existsSync(first.dirs.eventsDir))
})

test('disabled, nothing is created', () => {
  const folder = scratchFolder()
  new Recording({ enabled: false, dirs: dirsIn(folder) }).save(new Session('s').round('one')).runtime.dispose()
  assert.deepEqual(readdirSync(folder), [])
})

test('invalid options throw, naming the option', () => {
  assert.throws(() => createMetricsRuntime({ agents: 'build' }), /agents: expected a list/)
  assert.throws(() => createMetricsEngine({ dir: {} }), /dir: unknown option/)
  assert.throws(() => createMetricsRuntime({ onFlush: 1 }), /onFlush/)
})

test('the allow-list records from the matching prompt on, for good, and nothing earlier reaches the disk', () => {
  const [root, child, other] = [new Session('root'), new Session('child', { parentID: 'root' }), new Session('other')]
  const early = { agent: 'plan', deltas: ['EARLIER'] }
  const recording = new Recording({ agents: ['port-*'] }).save(
    root.create(),
    root.round('EARLIER', early),
    other.round('EARLIER', early),
  )
  assert.ok(!existsSync(recording.dirs.metricsDir) && !existsSync(recording.dirs.eventsDir))
  recording.save(
    root.round('match', { agent: 'port-ui' }),
    child.create(),
    child.round('help', { agent: 'explore' }),
    root.round('out', { agent: 'plan' }),
  )
  const restarted = new Recording({ agents: ['port-*'], dirs: recording.dirs }).save(
    new Session('root', { prefix: 'b' }).round('later', { agent: 'plan' }),
  )
  const { rounds, subagents, header } = restarted.read('root')
  assert.deepEqual(
    [rounds.map(({ userMessage }) => userMessage), subagents.length, header.title],
    [['match', 'out', 'later'], 1, 'A title'],
  )
  assert.doesNotMatch(readAll(recording.dirs.eventsDir) + readText(recording.path('root')), /EARLIER/)
})

test("a copy goes to the parent of the session's directory, and a failure there stops nothing", () => {
  const workspace = scratchFolder()
  mkdirSync(join(workspace, 'app'))
  const [here, gone] = [
    new Session('here', { directory: join(workspace, 'app') }),
    new Session('gone', { directory: join(workspace, 'no/such') }),
  ]
  const recording = new Recording({ syncSnapshotToWorkspace: true }).save(
    here.create(),
    here.round('a'),
    gone.create(),
    gone.round('b'),
  )
  assert.deepEqual(readJson(workspace, 'here.json'), recording.read('here'))
  assert.deepEqual(
    [recording.read('gone').status, readdirSync(workspace).toSorted()],
    ['completed', ['app', 'here.json']],
  )
})

test('the plugin log opens with its start line and is kept for 30 days', async () => {
  await until(() => new Date().getDate() === new Date(Date.now() + 10_000).getDate(), 'midnight to pass')
  const name = (daysAgo) => `${new Date(Date.now() - daysAgo * 864e5).toLocaleDateString('sv').replaceAll('-', '')}.log`
  const folder = writeFiles(scratchFolder(), {
    [`log/plugin/${name(32)}`]: '',
    [`log/plugin/${name(29)}`]: '',
    'log/plugin/notes.txt': '',
  })
  new Recording({ dirs: dirsIn(folder) }).save()
  assert.deepEqual(readdirSync(join(folder, 'log/plugin')).toSorted(), [name(29), name(0), 'notes.txt'])
  assert.match(readText(folder, 'log/plugin', name(0)), /\[MetricsPlugin\] started/)
})

test('a process that never disposes exits, with its events in the default folders and its labels from the environment', async () => {
  const home = scratchFolder()
  const env = { ...homeAt(home), OPENCODE_METRICS_JOB: 'from-env' }
  const ending = await startNode(
    evaluate({ options: { dirs: {}, job: 'from-option' } }, `recording.send(new Session('s').round('Hi'))`),
    { env },
  ).ended
  assert.deepEqual(ending, { code: 0, out: '', err: '' })
  assert.equal(readJson(baseIn(home), 'metrics/s.json').header.job, 'from-env')
})

test('bad events cost at most themselves', () => {
  const [session, folder, cycle] = [new Session('s'), scratchFolder(), {}]
  cycle.self = cycle
  const nested = Array.from({ length: 300 }).reduce((inner) => [inner], [])
  const unusable = [
    session.event('session.status', { cycle }),
    session.event('session.status', { big: 1n }),
    session.event('session.status', { nested }),
    session.event('message.updated', { info: 5 }),
  ]
  const nameless = [
    undefined,
    null,
    7,
    'text',
    {},
    { type: 5 },
    {
      get properties() {
        throw new Error('no')
      },
    },
  ]
  const unsafe = ['../escape', 'a/b', 'C:\\x', 'NUL', '.', 'x'.repeat(300)].flatMap((id) => new Session(id).round('Hi'))
  const recording = new Recording({ dirs: dirsIn(folder) })
  recording.runtime.event()
  recording.save(
    session.prompt('cut \ud83d'),
    session.step(),
    unusable,
    nameless,
    unsafe,
    [session.event('novel.type')],
    session.step(),
    session.idle(),
  )

  const { totals, diagnostics, rounds } = recording.read('s')
  assert.deepEqual(
    [totals.cost, rounds[0].userMessage, diagnostics.malformedEvents, diagnostics.unknownEvents],
    [0.5, 'cut \ufffd', 4, { 'novel.type': 1 }],
  )
  assert.deepEqual(
    readdirSync(folder, { recursive: true })
      .filter((name) => /\.(json|log)$/.test(name) && !name.startsWith('log'))
      .toSorted(),
    [join('events', 's.log'), join('metrics', 's.json')],
  )
})

test('an event above 16 MB has its long strings cut, with a mark', () => {
  const recording = new Recording().save(new Session('s').round(`head${'x'.repeat(17 << 20)}tail`))
  const [{ userMessage }] = recording.read('s').rounds
  assert.ok(userMessage.length < 1 << 20)
  assert.match(userMessage, /^headx+\n\[… \d+ characters cut …\]\nx+tail$/)
})

test('bulk that says nothing new stays out of the log, and the event itself is not changed', () => {
  const session = new Session('s')
  const state = {
    status: 'running',
    input: {},
    metadata: { output: 'BULK', diff: 'BULK' },
    attachments: [{ url: 'BULK' }],
  }
  const bulky = [
    session.part('m', { type: 'tool', tool: 'edit', callID: 'c', state }),
    session.part('m', { type: 'file', url: 'data:BULK' }),
    session.event('session.diff', { diff: ['BULK'] }),
  ]
  const before = structuredClone(bulky)
  assert.doesNotMatch(readText(new Recording().save(session.prompt('Hi'), bulky).logPath('s')), /BULK/)
  assert.deepEqual(bulky, before)
})

test('events delivered twice, as by overlapping instances, count once', () => {
  const events = new Session('s').round('Hi', { deltas: ['a', 'b'], isOpen: true })
  const snapshot = new Recording().save(events.flatMap((event) => [event, event])).read('s')
  assert.deepEqual([snapshot.rounds.length, snapshot.steps.map(({ text }) => text)], [1, ['ab']])
})

test("a new runtime that first hears of a subagent's work adds it to its root", () => {
  const [root, child] = [new Session('root'), new Session('child', { parentID: 'root' })]
  const first = new Recording().save(
    root.create(),
    root.prompt('go'),
    child.create(),
    child.prompt('help'),
    child.step(),
  )
  first.runtime.dispose()
  const second = new Recording({ dirs: first.dirs }).save(child.step(), child.idle(), root.idle())
  assert.deepEqual([second.read('root').totals.subagents.cost, existsSync(second.path('child'))], [0.5, false])
})
