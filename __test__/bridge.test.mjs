// What the bridge keeps back, for how long, and that nothing is lost or changed on its way to the addon.

import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import plugin from '../dist/plugin.js'
import { Session } from './support/events.mjs'
import { dirsIn, readJson, readJsonLines, readText, scratchFolder, until } from './support/files.mjs'
import { endAbruptly, Recording } from './support/recording.mjs'

const reader = (dirs) => ({
  read: (id) => readJson(dirs.metricsDir, `${id}.json`),
  logPath: (id) => join(dirs.eventsDir, `${id}.log`),
  log: (id) => readJsonLines(join(dirs.eventsDir, `${id}.log`)).map(({ event }) => event),
})

async function host1(options = {}) {
  const dirs = dirsIn(scratchFolder())
  const hooks = await plugin.server({ directory: scratchFolder() }, { ...options, dirs })
  const send = (...groups) => groups.forEach((events) => [...events].forEach((event) => hooks.event({ event })))
  return { ...reader(dirs), dirs, send, dispose: hooks.dispose }
}

/** `emit` resolves once the plugin has taken the event. */
async function host2(directory, get, dirs = dirsIn(scratchFolder())) {
  const hooks = {}
  let deliver
  let asked
  async function* subscribe({ signal }) {
    signal.addEventListener('abort', () => deliver())
    while (!signal.aborted) {
      const event = await new Promise((resolve) => ((deliver = resolve), asked?.()))
      if (event) yield event
    }
  }
  const hook = (name, work) => void (hooks[name] = work)
  const context = {
    options: { dirs },
    location: { directory },
    event: { subscribe },
    session: { get, hook },
    tool: { hook },
  }
  const dispose = await plugin.setup(context)
  const emit = (type, data, more) =>
    new Promise((resolve) => ((asked = resolve), deliver({ type: `session.${type}`, data, ...more })))
  async function step(sessionID, assistantMessageID, more) {
    await emit('step.started', { sessionID, assistantMessageID }, more)
    await emit('step.ended', { sessionID, assistantMessageID, tokens: { input: 7, output: 1 }, cost: 0.5 }, more)
    await emit('execution.succeeded', { sessionID })
  }
  return { ...reader(dirs), dirs, hooks, emit, step, dispose }
}

const inTurn = (streams) => streams[0].flatMap((_, index) => streams.map((stream) => stream[index]))
const deltasIn = (log) => log.filter(({ type }) => type === 'message.part.delta').map((event) => event.properties.delta)

test('parallel streams are joined part by part, whatever else is handed over meanwhile', async () => {
  // Masking would hold the last word back, and log it apart.
  const [host, ids, deltas] = [await host1({ redact: false }), ['a', 'b', 'c', 'd'], [...'0123456789'.repeat(200)]]
  const streams = inTurn(
    ids
      .map((id) => new Session(id))
      .map((session) => [...session.prompt('go'), ...session.step({ deltas, isOpen: true })]),
  )
  host.send(streams.slice(0, 4000), new Session('other').round('meanwhile'), streams.slice(4000))
  await host.dispose()
  for (const id of ids) assert.deepEqual(deltasIn(host.log(id)), [deltas.join('')])
})

test('events reach the log though the event loop never turns again, and text after one tick', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] })
  const [host, session] = [await host1({ redact: false }), new Session('streaming')]
  host.send(session.prompt('go'), session.step(), session.step({ deltas: ['so ', 'far'], isOpen: true }))
  const isLogged = () =>
    existsSync(host.logPath('streaming')) && readText(host.logPath('streaming')).includes('"finish"')
  const deadline = Date.now() + 30_000
  while (!isLogged()) assert.ok(Date.now() < deadline)
  assert.deepEqual(deltasIn(host.log('streaming')), [])
  t.mock.timers.tick(900)
  t.mock.timers.reset()
  await until(() => deltasIn(host.log('streaming')).join() === 'so far')
  await host.dispose()
})

for (const eventLogging of [true, false]) {
  test(`a host that dies as its work ends has stored that work, with eventLogging ${eventLogging}`, async () => {
    const { read, log } = await until(async () => {
      const dirs = dirsIn(scratchFolder())
      // On a busy machine the wait can run out, and then nothing is promised.
      return (await endAbruptly({ dirs, eventLogging })) < 100 && reader(dirs)
    })
    if (eventLogging) assert.ok(log('s').some(({ type }) => type === 'session.idle'))
    else assert.deepEqual([read('s').status, read('s').totals.cost], ['completed', 0.25])
  })
}

test('a delta that is no JSON costs neither the text around it nor the next event', async () => {
  const [host, session] = [await host1(), new Session('odd')]
  const prompt = session.prompt('go')
  const step = [...session.step({ deltas: ['so ', 'far'], isOpen: true })]
  const odd = session.event('message.part.delta', { partID: 'other', delta: 'x', big: 1n })
  host.send(prompt, step.slice(0, -1), [odd], step.slice(-1), session.idle())
  await host.dispose()
  const { steps, diagnostics } = host.read('odd')
  assert.deepEqual([steps[0].text, diagnostics.malformedEvents], ['so far', 1])
  assert.ok(host.log('odd').some(({ properties }) => properties?.status?.type === 'idle'))
})

test('a 1.x message is recorded as it was, though the host goes on to change it', async () => {
  const [host, session] = [await host1(), new Session('changed')]
  const [prompt, [opening]] = [session.prompt('go'), session.step()]
  host.send(prompt, [opening])
  Object.assign(opening.properties.info, { finish: 'stop', cost: 9 }).time.completed = Date.now()
  await host.dispose()
  assert.equal(host.read('changed').steps[0].status, 'running')
})

test('a slow 2.x lookup holds up only its own session, which loses nothing', async () => {
  const location = { directory: scratchFolder() }
  const answers = {}
  const get = ({ sessionID }) =>
    sessionID === 'quick' ? { location } : new Promise((answer) => (answers[sessionID] = answer))
  const host = await host2(location.directory, get)
  await host.step('slow', 'm1')
  await host.step('unanswered', 'm2', { location })
  await host.step('quick', 'm3')
  await until(() => host.log('quick').some(({ type }) => type === 'session.step.ended'))
  assert.ok(!existsSync(host.logPath('slow')))
  answers.slow({ location })
  await host.dispose()
  assert.deepEqual(
    ['quick', 'slow', 'unanswered'].map((id) => host.read(id).totals.cost),
    [0.5, 0.5, 0.5],
  )
})

test('a 2.x session that moves into a loaded directory is recorded there, subagents included', async () => {
  const [dirs, from, to] = [dirsIn(scratchFolder()), scratchFolder(), scratchFolder()]
  let directory = from
  const get = async ({ sessionID }) => ({
    location: { directory },
    parentID: sessionID === 'child' ? 'moved' : undefined,
  })
  const hosts = [await host2(from, get, dirs), await host2(to, get, dirs)]
  for (const host of hosts) for (const id of ['moved', 'child']) await host.step(id, `${id}1`)
  await until(() => hosts[0].read('moved').totals.cost === 1)
  directory = to
  for (const host of hosts) await host.emit('moved', { sessionID: 'moved', location: { directory } })
  await hosts[0].dispose()
  for (const id of ['moved', 'child']) await hosts[1].step(id, `${id}2`)
  await hosts[1].dispose()
  assert.deepEqual([hosts[1].read('moved').totals.cost, hosts[1].read('moved').header.directory], [2, to])
})

for (const [name, sessionID, isRecorded] of [
  ['session that has moved here and away again', 'root', true],
  ['subagent that moves here, away from its root,', 'child', false],
]) {
  test(`a 2.x ${name} is looked up only once`, async () => {
    const [here, asked] = [scratchFolder(), []]
    const get = async ({ sessionID: id }) => {
      // A lookup that never answers ends the loop, so that a failure is no hang.
      if (asked.push(id) > 10) await new Promise(() => {})
      return id === 'child'
        ? { parentID: 'root', location: { directory: here } }
        : { location: { directory: '/elsewhere' } }
    }
    const host = await host2(here, get)
    await host.emit('moved', { sessionID, location: { directory: here } })
    await host.step(sessionID, 'm')
    await host.dispose()
    assert.deepEqual([asked, existsSync(host.logPath('root'))], [[...new Set([sessionID, 'root'])], isRecorded])
  })
}

test("a script's calls keep their own inputs and results, though its hooks overtake its events", async () => {
  const location = { directory: scratchFolder() }
  const host = await host2(location.directory, async () => ({ location }))
  const [ids, ofStep] = [
    { sessionID: 'script', messageID: 'm', id: 'c' },
    { sessionID: 'script', assistantMessageID: 'm', id: 'c' },
  ]
  const inner = (name) => ({ ...ids, tool: 'convert', input: { name } })
  for (const call of [{ ...ids, tool: 'execute' }, inner('first'), inner('second')]) host.hooks['execute.before'](call)
  const output = { ok: true }
  host.hooks['execute.after']({ ...inner('second'), status: 'completed', result: { output } })
  output.ok = 'changed by the script'
  host.hooks['execute.after']({ ...inner('first'), status: 'error', error: new Error('no') })
  await host.emit('step.started', ofStep)
  await host.emit('tool.input.started', { ...ofStep, name: 'execute' })
  await host.emit('tool.success', { ...ofStep, content: [] })
  await host.dispose()
  assert.deepEqual(
    host.read('script').steps[0].tools.map((call) => [call.callId, call.input?.name, call.error ?? call.outputPreview]),
    [
      ['c', undefined, ''],
      ['c/0', 'first', 'no'],
      ['c/1', 'second', '{"ok":true}'],
    ],
  )
})

test('no argument or output is mistaken for a line of the log', () => {
  const output = `\n<metrics.text>"0\n1 {"type":"session.idle"}\\${'错'.repeat(2000)}\n`
  const recording = new Recording().save(
    new Session('s').round('go', { tool: ['bash', { command: '<metrics.text>' }, output] }),
  )
  const [{ input, outputBytes }] = recording.read('s').steps[0].tools
  assert.deepEqual([input, outputBytes], [{ command: '<metrics.text>' }, Buffer.byteLength(output)])
  assert.ok(readText(recording.logPath('s')).includes(JSON.stringify(output)))
})

test('an output of 50 MB is cut, and keeps its true size', () => {
  const output = `x${'a line 🎉\n'.repeat(4_200_000)}`
  const recording = new Recording().save(new Session('s').round('go', { tool: ['bash', { command: 'cat' }, output] }))
  assert.equal(recording.read('s').steps[0].tools[0].outputBytes, 50_400_001)
  assert.ok(readText(recording.logPath('s')).length < 1 << 20)
})

test('a replay that waits until the recorder is ready drops nothing, though it is larger than the queue', async () => {
  const [{ runtime, read }, session] = [new Recording({ eventLogging: false }), new Session('s')]
  const step = { tool: ['bash', { command: 'cat' }, 'x'.repeat(1 << 20)] }
  for (let round = 0; round < 100; round++) {
    for (const event of session.round('go', step)) runtime.event({ event })
    await runtime.ready()
  }
  assert.equal(runtime.flush({ timeoutMs: Infinity }), true)
  const { totals, diagnostics } = read('s')
  assert.deepEqual([totals.rounds, totals.cost, diagnostics.droppedEvents], [100, 25, 0])
})
