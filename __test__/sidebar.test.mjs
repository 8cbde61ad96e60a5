// What the sidebar says of each kind of run, and when it reads. `hosts/sidebar.test.mjs` has it in the real TUIs.

import assert from 'node:assert/strict'
import { readdirSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'
import { setImmediate as settle } from 'node:timers/promises'

import { tsImport } from 'tsx/esm/api'

import entry from '../dist/tui.js'
import { startNode } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { dirsIn, root, scratchFolder, until, writeFiles } from './support/files.mjs'
import { evaluate, Recording } from './support/recording.mjs'

const { follow } = await tsImport('../src/js/tui/follow.ts', import.meta.url)
const addon = readdirSync(join(root, 'dist')).find((name) => /^opencode-metrics-cli\..*\.node$/.test(name))
const { Sidebar } = createRequire(import.meta.url)(join(root, 'dist', addon))
process.env.LC_ALL = 'C'

function sidebarWith(options) {
  return new Sidebar(writeFiles(scratchFolder(), { '.opencode/opencode-metrics.json': JSON.stringify(options) }))
}

async function read(options, id = 's') {
  const { lines, isWorking } = JSON.parse(await sidebarWith(options).read(id))
  return { isWorking, lines: lines.map(({ label, text }) => `${label.trim()}|${text}`) }
}

function record(...steps) {
  const session = new Session('s')
  return new Recording().save(session.create(), session.round('Go', ...steps))
}

test('an option turns it off, and so does turning the plugin off', () => {
  const enabled = [{}, { sidebar: false }, { enabled: false }].map((options) => sidebarWith(options).enabled)
  assert.deepEqual(enabled, [true, false, false])
})

test('it shows the bill, else an estimate marked as one, else tokens', async () => {
  assert.deepEqual(await read({ dirs: record({}, {}).dirs }), {
    isWorking: false,
    lines: ['|Metrics', 'Cost|$0.50', 'Context|135', 'Cache hit|16.7%'],
  })
  const { dirs } = record({ cost: 0 })
  assert.equal((await read({ dirs })).lines[1], 'Tokens|135')
  const prices = { alpha: { input: 10_000, output: 20_000 } }
  assert.equal((await read({ dirs, prices })).lines[1], 'Cost|$1.50 (estimate)')
})

test('a finding is priced at the same prices as the cost', async () => {
  const { dirs } = record({ input: 9000 }, { input: 9100 })
  assert.match((await read({ dirs })).lines.at(-1), /^\|Lost cache: cause unknown, \$0\.\d\d$/)
  const prices = { alpha: { input: 11, output: 2, cacheRead: 1 } }
  assert.match((await read({ dirs, prices })).lines.at(-1), /^\|Lost cache: cause unknown, \$0\.09$/)
})

test('it has nothing to say of a session that is unknown, damaged or no file name', async () => {
  const recording = record()
  writeFileSync(recording.path('cut'), '{\n"schemaVersion":')
  for (const id of ['other', 'cut', '../metrics/s'])
    assert.deepEqual(await read({ dirs: recording.dirs }, id), { isWorking: false, lines: [] })
})

test("a command's text stays text, and a killed process stops the clock", async (t) => {
  const dirs = dirsIn(scratchFolder())
  const body = `const session = new Session('s')
    recording.send(session.create(), session.prompt('Go'))
    const step = [...session.step({ tool: ['bash', { command: 'echo \\x1b[31mred\\nand a very long second line' }, ''] })]
    const running = step.findIndex((event) => event.properties.part?.state?.status === 'running')
    recording.send(step.slice(0, running + 1))
    setInterval(() => recording, 1000)`
  const child = startNode(evaluate({ options: { dirs } }, body))
  t.after(() => child.kill())
  let working
  await until(
    async () => /^Waiting\|bash, \d+s$/.test((working = await read({ dirs })).lines.at(-2)),
    'the command',
    () => child.err,
  )
  assert.deepEqual([working.isWorking, working.lines.at(-1)], [true, '|echo red and a very long…'])

  child.kill('SIGKILL')
  await child.ended
  const dead = await read({ dirs })
  assert.deepEqual([dead.isWorking, dead.lines.at(-1)], [false, 'Stopped|its process died'])
})

test('it reads while the host or the file tells of work, and stops at rest or on a failure', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] })
  const minuteOf = async (isHostBusy, answer) => {
    let [reads, shown] = [0, undefined]
    const next = async () => JSON.stringify({ lines: ['a line'], isWorking: answer(++reads) })
    const stop = follow(next, isHostBusy, (lines) => (shown = lines))
    for (let second = 0; second < 60; second++) {
      await settle()
      t.mock.timers.tick(1000)
    }
    stop()
    return [reads, shown.length]
  }
  assert.deepEqual(await minuteOf(false, () => false), [4, 1])
  assert.deepEqual(await minuteOf(true, () => false), [61, 1])
  assert.deepEqual(await minuteOf(false, (reads) => reads < 20), [20, 1])
  assert.deepEqual(await minuteOf(true, (reads) => reads < 5 || assert.fail()), [5, 0])
})

test("a host without OpenTUI's modules gets no panel and no error", async () => {
  const registered = []
  const register = (slot) => registered.push(slot)
  for (const host of [undefined, { state: {}, data: {}, slots: { register }, ui: { slot: register } }])
    assert.deepEqual([await entry.tui(host), await entry.setup(host), registered], [undefined, undefined, []])
})
