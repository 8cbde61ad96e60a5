// Killed processes, rival writers and failing disks lose nothing.

import assert from 'node:assert/strict'
import { execFileSync, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { Worker } from 'node:worker_threads'

import { startNode } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { dirsIn, readAll, readText, scratchFolder, until, writeFiles } from './support/files.mjs'
import { evaluate, Recording, script } from './support/recording.mjs'

const isLinux = process.platform === 'linux'
const pluginLog = (dirs) => readAll(dirs.logFile, '../log/plugin')
const leftovers = (dirs) => readdirSync(dirs.metricsDir, { recursive: true }).filter((name) => name.endsWith('.tmp'))
const run = async (given, body) =>
  assert.deepEqual(await startNode(evaluate(given, body)).ended, { code: 0, out: '', err: '' })

// It never flushes. How soon a step is logged is for the soak to measure.
const STREAM = `
  const session = new Session('s')
  recording.send(session.create(), session.prompt('go'))
  for (let steps = 1; ; steps++) {
    for (const event of session.step({ deltas: [...'0123456789'], input: steps })) {
      recording.send([event])
      await new Promise((resolve) => setTimeout(resolve, 1))
    }
  }`

async function killAndGoOn(afterMs) {
  const dirs = dirsIn(scratchFolder())
  const child = startNode(evaluate({ options: { dirs, checkpointFlushIntervalMs: 20 } }, STREAM))
  const loggedSteps = () => readText(dirs.eventsDir, 's.log').match(/"step-finish".*\n/g)?.length
  await until(loggedSteps, 'a first step', () => child.err)
  await delay(afterMs)
  child.kill('SIGKILL')
  await child.ended
  const owed = loggedSteps()

  const successor = new Recording({ dirs })
  if (existsSync(successor.path('s'))) assert.equal(successor.read('s').schemaVersion, 1)
  const { steps, totals, status } = successor
    .save(new Session('s', { prefix: 'b' }).round('on', { input: 0 }))
    .read('s')
  const [earlier, last] = [steps.slice(0, -1), steps.at(-2)]
  const billed = earlier.filter(({ tokens }) => tokens)
  assert.ok(billed.length >= owed, `${billed.length} of ${owed} steps survived a kill after ${afterMs} ms`)
  assert.deepEqual(
    billed.map(({ tokens, text }) => [tokens.input, text]),
    billed.map((_, index) => [index + 1, '0123456789']),
  )
  assert.deepEqual([status, totals.cost, leftovers(dirs)], ['completed', (billed.length + 1) * 0.25, []])
  if (last && !last.tokens)
    assert.deepEqual(
      [last.status, '0123456789'.startsWith(last.text), earlier.length],
      ['aborted', true, billed.length + 1],
    )
  successor.runtime.dispose()
}

const KILLS = Number(process.env.KILLS ?? 200)

test(`SIGKILL at ${KILLS} seeded moments`, async () => {
  let seed = 1
  const moments = Array.from({ length: KILLS }, () => (seed = (seed * 48_271) % 2_147_483_647) % 600)
  const lane = async () => {
    while (moments.length > 0) await killAndGoOn(moments.pop())
  }
  await Promise.all([lane(), lane(), lane()])
})

for (const [damage, apply, asides] of [
  ['a torn last log line', (first) => appendFileSync(first.logPath('s'), '{"at":1,"event":{"ty'), 0],
  ['a missing snapshot', (first) => rmSync(first.path('s')), 0],
  ['a damaged snapshot', (first) => writeFileSync(first.path('s'), readText(first.path('s')).slice(0, 900)), 1],
  ["another plugin's snapshot", (first) => writeFileSync(first.path('s'), '{"sessionId":"s"}'), 1],
]) {
  test(`a session goes on whole after ${damage}`, () => {
    const first = new Recording().save(new Session('s').round('one'))
    apply(first)
    const second = new Recording({ dirs: first.dirs }).save(new Session('s', { prefix: 'b' }).round('two'))
    const essence = ({ totals, steps }) => [totals.cost, steps.map(({ text }) => text)]
    assert.deepEqual(essence(second.read('s')), [0.5, ['Hello', 'Hello']])
    assert.equal(readdirSync(first.dirs.metricsDir).filter((name) => name.includes('unreadable')).length, asides)
    rmSync(second.path('s'))
    assert.equal(
      new Recording({ dirs: first.dirs }).save(new Session('s', { prefix: 'c' }).round('three')).read('s').totals.cost,
      0.75,
    )
  })
}

test('a snapshot of a newer release is left as it is, while its log grows', () => {
  const folder = writeFiles(scratchFolder(), { 'metrics/s.json': '{"schemaVersion":2}' })
  const recording = new Recording({ dirs: dirsIn(folder) }).save(new Session('s').round('LATER'))
  assert.deepEqual(recording.read('s'), { schemaVersion: 2 })
  assert.match(readText(recording.logPath('s')), /LATER/)
})

const ROUNDS = `
  const session = new Session(given.id, { prefix: given.prefix })
  for (let round = 0; round < 25; round++) {
    recording.send(session.round('go'))
    await new Promise((resolve) => setTimeout(resolve, 8))
  }
  const flush = () => recording.runtime.flush({ timeoutMs: 60_000 })
  if (!flush() && !flush()) process.exit(1)`

for (const eventLogging of [true, false]) {
  test(`three processes overlap on one session, with eventLogging ${eventLogging}`, async () => {
    const dirs = dirsIn(scratchFolder())
    await Promise.all(
      ['a', 'b', 'c'].map((prefix) => run({ options: { dirs, eventLogging }, id: 's', prefix }, ROUNDS)),
    )
    const { totals, steps } = new Recording({ dirs }).read('s')
    assert.deepEqual([totals.rounds, totals.cost, totals.tokens.total], [75, 18.75, 75 * 135])
    assert.deepEqual(
      new Set(steps.map(({ status, text }) => status + text)),
      new Set([eventLogging ? 'completedHello' : 'completed']),
    )
  })
}

test('two recorders take turns on one session, and an open step ends only once its own is gone', () => {
  const [a, b] = [new Session('s', { prefix: 'a' }), new Session('s', { prefix: 'b' })]
  const first = new Recording()
  const second = new Recording({ dirs: first.dirs })
  first.save(a.round('one'))
  second.save(b.round('two'))
  first.save(a.prompt('three'), a.step({ isOpen: true }))
  second.save(b.round('four'))
  assert.deepEqual(
    first.read('s').steps.map(({ status }) => status),
    ['completed', 'completed', 'running', 'completed'],
  )
  first.runtime.dispose()
  assert.equal(second.save(b.round('five')).read('s').steps[2].status, 'aborted')
})

test('16 processes share one folder', async () => {
  const [dirs, ids] = [dirsIn(scratchFolder()), Array.from({ length: 16 }, (_, index) => `s${index}`)]
  await Promise.all(ids.map((id) => run({ options: { dirs }, id }, ROUNDS)))
  const reader = new Recording({ dirs })
  assert.deepEqual([ids.map((id) => reader.read(id).totals.cost), leftovers(dirs)], [ids.map(() => 6.25), []])
})

test('deleted folders come back', () => {
  const session = new Session('s')
  const recording = new Recording().save(session.round('one'))
  for (const folder of [recording.dirs.metricsDir, recording.dirs.eventsDir]) rmSync(folder, { recursive: true })
  assert.equal(recording.save(session.round('two')).read('s').totals.cost, 0.5)
})

/** While `obstruct` holds, a flush fails and the log says why once; after `clear`, writing catches up by itself. */
async function rideOut(recording, obstruct, clear, cause) {
  const session = new Session('s')
  recording.save(session.round('one'))
  obstruct()
  for (const prompt of ['two', 'three'])
    assert.equal(recording.send(session.round(prompt, { deltas: ['x'.repeat(20_000)] })).runtime.flush(), false)
  clear()
  await until(() => recording.read('s').totals.cost === 0.75 && readText(recording.logPath('s')).includes('three'))
  assert.equal(pluginLog(recording.dirs).match(cause)?.length, 1, pluginLog(recording.dirs))
  recording.runtime.dispose()
  assert.deepEqual(leftovers(recording.dirs), [])
}

test('a rename that fails for a while', async () => {
  const recording = new Recording()
  const path = recording.path('s')
  await rideOut(
    recording,
    () => (rmSync(path), mkdirSync(path)),
    () => rmSync(path, { recursive: true }),
    /cannot write snapshots/g,
  )
})

test('a snapshot is replaced while a reader holds it open', async () => {
  const session = new Session('s')
  const recording = new Recording().save(session.round('one'))
  const reader = openSync(recording.path('s'), 'r')
  recording.send(session.round('two')).runtime.flush()
  closeSync(reader)
  await until(() => recording.read('s').totals.cost === 0.5)
})

test('an event log that cannot be written holds up no snapshot', async () => {
  const folder = writeFiles(scratchFolder(), { events: 'a file in the way' })
  const [recording, session] = [new Recording({ dirs: dirsIn(folder) }), new Session('s')]
  for (const rounds of [1, 2]) {
    assert.equal(recording.send(session.round(`round ${rounds}`)).runtime.flush({ timeoutMs: 60_000 }), false)
    assert.equal(recording.read('s').totals.rounds, rounds)
  }
  rmSync(recording.dirs.eventsDir)
  await until(() => /round 1[^]*round 2/.test(readText(recording.logPath('s'))))
})

const mount = (...words) => spawnSync('mount', words).status === 0

for (const [fault, cause] of [
  ['full', /cannot write snapshots.*No space/g],
  ['read-only', /cannot write snapshots.*Read-only/g],
]) {
  test(`a ${fault} disk keeps the last good snapshot`, async (t) => {
    const disk = scratchFolder()
    if (!isLinux || !mount('-t', 'tmpfs', '-o', 'size=512k', 'tmpfs', disk))
      return t.skip('needs the right to mount a tmpfs')
    t.after(() => execFileSync('umount', ['--lazy', disk]))
    const recording = new Recording({ dirs: { ...dirsIn(disk), logFile: join(scratchFolder(), 'plugin.log') } })
    const filler = join(disk, 'filler')
    const obstruct = () =>
      fault === 'full'
        ? assert.throws(() => writeFileSync(filler, Buffer.alloc(1 << 20)), /ENOSPC/)
        : assert.ok(mount('-o', 'remount,ro', disk))
    const clear = () => {
      assert.equal(recording.read('s').totals.cost, 0.25)
      return fault === 'full' ? rmSync(filler) : mount('-o', 'remount,rw', disk)
    }
    await rideOut(recording, obstruct, clear, cause)
  })
}

test(
  'a write that blocks for ever holds up neither events nor the exit',
  { skip: process.platform === 'win32' && 'needs a FIFO' },
  async () => {
    const dirs = dirsIn(scratchFolder())
    mkdirSync(dirs.eventsDir)
    execFileSync('mkfifo', [join(dirs.eventsDir, 's.log')])
    const body = `
    const session = new Session('s')
    recording.send(session.round('x'.repeat(1 << 20)))
    if (recording.runtime.flush()) process.exit(1)
    recording.send(session.round('more')).runtime.dispose()`
    await run({ options: { dirs } }, body)
  },
)

test('a Worker that ends loses nothing that it sent, and no thread stays', async () => {
  const threads = () =>
    isLinux
      ? readdirSync('/proc/self/task').filter((task) =>
          readText('/proc/self/task', task, 'comm').startsWith('metrics-'),
        )
      : []
  const dirs = dirsIn(scratchFolder())
  const body = `
    const { parentPort } = await import('node:worker_threads')
    const session = new Session('s')
    for (let round = 0; round < 200; round++) recording.send(session.round('go'))
    parentPort.postMessage('sent')
    setInterval(() => {}, 1000)`
  const worker = new Worker(new URL(`data:text/javascript,${encodeURIComponent(script({ options: { dirs } }, body))}`))
  await once(worker, 'message')
  await worker.terminate()
  const reader = new Recording({ dirs, enabled: false })
  await until(
    () => reader.read('s').totals.cost === 50 && threads().length === 0,
    'the snapshot, and no thread',
    () => String(threads()),
  )
})
