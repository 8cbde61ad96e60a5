// The reading commands, on made-up sessions whose figures are known.

import assert from 'node:assert/strict'
import { copyFileSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command, startNode } from './support/command.mjs'
import { Session, ticking } from './support/events.mjs'
import { readJson, until, writeFiles } from './support/files.mjs'
import { evaluate, Recording } from './support/recording.mjs'

const HOUR = 36e5
const build = (exit) => ({
  tool: [
    'bash',
    { command: 'hvigorw assembleHap' },
    exit
      ? '1 ERROR: 10605008 ArkTS Compiler Error\n> hvigor ERROR: BUILD FAILED in 1 s'
      : '> hvigor BUILD SUCCESSFUL in 1 s',
    exit,
  ],
})
const ids = (items) => items.map(({ sessionId }) => sessionId)
const stamps = (folder) =>
  readdirSync(folder, { recursive: true }).map((name) => [name, statSync(join(folder, name)).mtimeMs])

function record(command, id, { hoursAgo = 1, options, prompt = 'go', steps = [], ...details } = {}) {
  const session = new Session(id, { clock: ticking(Date.now() - hoursAgo * HOUR), ...details })
  const recording = new Recording({ dirs: command.dirs, ...options })
  const events = [...session.create(), ...session.round(prompt, ...steps)]
  const at = session.clock()
  for (const event of events)
    recording.runtime.event({ event, at: event.properties.time ?? (event.type.includes('delta') ? at - 100 : at) })
  recording.save().runtime.dispose()
}

/** A process in the middle of a step, which only its event log knows of. */
async function midStep(t, command, id, options) {
  const body = `
    const session = new Session(given.id)
    const retry = (next) => session.event('session.status', { status: { type: 'retry', next, message: 'overloaded' } })
    recording.save(session.create(), session.prompt('go'), session.step(given.build))
    recording.send(session.step(given.build), session.step({ deltas: [], isOpen: true }), [retry(Date.now() + 1), retry(Date.now() + 1e6)])
    setInterval(() => {}, 1000)`
  const child = startNode(
    evaluate({ id, build: build(1), options: { dirs: command.dirs, checkpointFlushIntervalMs: 0, ...options } }, body),
  )
  t.after(() => child.kill('SIGKILL'))
  await until(
    async () => (await command.json('list')).find((item) => item.sessionId === id).retriesInARow === 2,
    'the retries',
    () => child.err,
  )
  return child
}

test('list tells running, stuck and dead apart, reads the log, and changes no file', async (t) => {
  const command = new Command()
  await midStep(t, command, 'running')
  await midStep(t, command, 'stuck', { hangThresholdMs: 1 })
  const doomed = await midStep(t, command, 'dead')
  doomed.kill('SIGKILL')
  await doomed.ended
  const before = stamps(command.base)

  const items = await command.json('list')
  assert.deepEqual(
    items.map(({ sessionId, state, status, cost }) => [sessionId, state, status, cost]),
    [
      ['dead', 'dead', 'aborted', 0.5],
      ['stuck', 'stuck', 'running', 0.5],
      ['running', 'running', 'running', 0.5],
    ],
  )
  assert.match(
    await command.text('list'),
    /running +app +running .*\n.*retry \(overloaded\) for .*; 2 retries in a row; 2 failed builds in a row\ntotal +3 runs .*\$1\.50/,
  )
  assert.deepEqual(ids(await command.json('list', '--status', 'running')), ['stuck', 'running'])
  assert.equal((await command.run('check', 'running')).code, 1)
  assert.deepEqual(stamps(command.base), before)

  await command.text('prune', '--older-than', '0s', '--yes')
  assert.deepEqual(readdirSync(command.dirs.eventsDir).toSorted(), ['.gitignore', 'running.log', 'stuck.log'])
  assert.equal(readJson(command.dirs.metricsDir, 'dead.json').totals.cost, 0.5)
})

test('filters narrow lists and latest, and a session is named in four ways', async () => {
  const command = new Command()
  record(command, 'ses_old', { hoursAgo: 50, directory: '/work/mail', options: { batch: 'monday' } })
  record(command, 'ses_other', { hoursAgo: 20, directory: '/work/mailbox', steps: [{ agent: 'plan' }] })
  record(command, 'ses_new', { directory: 'C:\\Work\\Notes' })
  for (const [filter, expected] of [
    [[], ['ses_new', 'ses_other', 'ses_old']],
    [['--dir', '/work/mail'], ['ses_old']],
    [['--dir', 'c:/work'], ['ses_new']],
    [['--agent', 'plan'], ['ses_other']],
    [['--batch', 'monday'], ['ses_old']],
    [['--job', 'Notes'], ['ses_new']],
    [['--status', 'failed'], []],
    [['--since', '12h'], ['ses_new']],
    [['--since', '2001-01-01', '--until', '1d'], ['ses_old']],
  ]) {
    assert.deepEqual(ids(await command.json('list', ...filter)), expected, filter.join(' '))
  }
  copyFileSync(join(command.dirs.metricsDir, 'ses_old.json'), join(command.home, 'kept.json'))
  for (const name of [['ses_old'], ['ses_ol'], ['--batch', 'monday'], ['kept.json']])
    assert.equal((await command.json('show', ...name)).session_id, 'ses_old')
  for (const [words, advice] of [
    [['show', 'ses_o'], /ambiguous.*ses_other/],
    [['show', 'nope'], /opencode-metrics list/],
    [['list', '--since', 'soon'], /such as 12h/],
    [['show', '--job', 'x'], /fewer filters/],
  ]) {
    const { code, out, err } = await command.run(...words)
    assert.deepEqual([code, out], [2, ''])
    assert.match(err, advice)
  }
})

test('the folders follow config files, inline options and flags', async () => {
  const [command, elsewhere] = [new Command(), new Command()]
  record(elsewhere, 'found')
  assert.deepEqual(
    [await command.json('list'), ids(await command.json('list', '--metrics-dir', elsewhere.dirs.metricsDir))],
    [[], ['found']],
  )
  writeFiles(command.cwd, {
    'opencode.jsonc': `// comment\n${JSON.stringify({ plugin: [['opencode-metrics-plugin-lite@0.1', { dirs: elsewhere.dirs }]] })}`,
  })
  assert.deepEqual(ids(await command.json('list')), ['found'])
  writeFiles(command.cwd, { '.opencode/opencode-metrics.json': '{}' })
  assert.deepEqual(await command.json('list'), [])
})

test("show --json has the harness's shape", async () => {
  const command = new Command()
  const read = (output) => ({ tool: ['read', {}, output] })
  record(command, 's', { steps: [read('a'), read('b'), read(), build(0)] })
  const { session_id, status, duration_seconds, steps_total, tokens, tools } = await command.json('show')
  const { header } = readJson(command.dirs.metricsDir, 's.json')
  assert.deepEqual(
    [session_id, status, steps_total, duration_seconds],
    ['s', 'COMPLETED', 4, (header.endTime - header.startTime) / 1000],
  )
  assert.deepEqual(tokens, { input: 400, output: 60, cache_read: 80, cache_creation: 0, total: 540 })
  assert.deepEqual(tools, { invocations_total: 4, success_rate: 0.75, most_used: 'read' })
})

test('check names each breach, and passes nothing unknown', async () => {
  const command = new Command()
  record(command, 'red', { steps: [build(0), build(1), { tool: ['read', {}] }] })
  record(command, 'green', { steps: [build(1), build(0)] })
  record(command, 'unpriced', { steps: [{ cost: 0 }] })
  const breaches = async (...words) => {
    const { code, out } = await command.run('check', '--json', ...words)
    return [code, JSON.parse(out).breaches.map(({ check }) => check)]
  }
  const limits = [
    '--max-cost',
    '0.5',
    '--max-tokens',
    '270',
    '--max-failures',
    '0',
    '--max-hang',
    '0',
    '--require-green-build',
  ]
  assert.deepEqual(await breaches('green', ...limits, '--max-duration', '1h'), [0, []])
  assert.deepEqual(await breaches('red', ...limits, '--max-duration', '10ms'), [
    1,
    ['max-cost', 'max-tokens', 'max-duration', 'max-failures', 'require-green-build'],
  ])
  assert.deepEqual(await breaches('unpriced', ...limits), [1, ['max-cost', 'require-green-build']])
})

test('diff compares two runs, and two batches by job', async () => {
  const command = new Command()
  const job = (batch, name, steps, hoursAgo = 2) =>
    record(command, `${batch}-${name}-${hoursAgo}`, { hoursAgo, steps, options: { batch, job: name } })
  for (const name of ['broken', 'dearer', 'better', 'dropped']) job('a', name, [build(0)])
  job('b', 'broken', [{ ...build(1), model: 'beta', cost: 0.125 }])
  job('b', 'dearer', [build(1)])
  job('b', 'dearer', [build(0)], 1)
  job('b', 'better', [{ ...build(0), cost: 0.125 }])
  job('b', 'added', [])

  const { aspects, figures } = await command.json('diff', 'a-broken', 'b-broken')
  assert.deepEqual(
    [aspects.model, aspects.agent.changed, aspects.systemPrompt.changed],
    [{ a: 'mock/alpha', b: 'mock/beta', changed: true }, false, null],
  )
  assert.deepEqual(
    [figures.cost, figures.failedBuilds],
    [
      { a: 0.25, b: 0.125, delta: -0.125 },
      { a: 0, b: 1, delta: 1 },
    ],
  )

  const { jobs, onlyInA, onlyInB, total } = await command.json('diff', '--batch', 'a', 'b')
  assert.deepEqual(
    jobs.map((one) => [one.job, one.regressions, one.figures.cost.b]),
    [
      ['broken', ['build'], 0.125],
      ['dearer', ['cost', 'tokens', 'time'], 0.5],
      ['better', [], 0.125],
    ],
  )
  assert.deepEqual([onlyInA, onlyInB, total.cost.b], [['dropped'], ['added'], 0.75])
  assert.match(
    await command.text('diff', '--batch', 'a', 'b'),
    /broken[^]*build: success → failed; error codes: 10605008[^]*from b +dropped/,
  )
})

test('search ranks by BM25, in English and Chinese', async () => {
  const command = new Command()
  record(command, 'one', {
    title: 'alpha',
    prompt: 'beta beta gamma',
    steps: [{ deltas: ['修复签名失败的Hvigor问题'] }],
  })
  record(command, 'two', {
    title: 'delta',
    prompt: 'BETA',
    steps: [{ deltas: ['名字和签到都失去了'], tool: ['read', { path: 'keystore' }] }],
  })
  // Six passages of 1, 3, 10, 1, 1 and 12 words; two hold the term.
  const bm25 = (frequency, length) =>
    (Math.log(1 + 4.5 / 2.5) * frequency * 2.2) / (frequency + 1.2 * (0.25 + (0.75 * length) / (28 / 6)))
  const hits = await command.json('search', 'Beta')
  assert.deepEqual(
    hits.map(({ sessionId, round, score }) => [sessionId, round, score.toFixed(6)]),
    [
      ['one', 1, bm25(2, 3).toFixed(6)],
      ['two', 1, bm25(1, 1).toFixed(6)],
    ],
  )
  const [found, ...rest] = await command.json('search', '签名失败 hvigor')
  assert.deepEqual(
    [found.stepId, found.snippet, rest],
    [readJson(command.dirs.metricsDir, 'one.json').steps[0].id, '修复签名失败的Hvigor问题', []],
  )
  assert.deepEqual(
    [
      ids(await command.json('search', 'keystore')),
      ids(await command.json('search', '到')),
      await command.json('search', 'absent'),
    ],
    [['two'], ['two'], []],
  )
})

test('tables fit, align Chinese and carry no control sequences, and an unreadable file is a warning', async () => {
  const command = new Command()
  record(command, 'ses_chinese', { title: '把笔记应用迁移到鸿蒙'.repeat(9), directory: '/work/笔记' })
  record(command, 'ses_hostile', {
    title: '\x1b]0;owned\x07\x1b[2J\x9b1m\u202e\nplain',
    prompt: '\x1b[31m',
    steps: [{ tool: ['\x1b[5m', { a: '\x9b' }] }],
  })
  writeFiles(command.dirs.metricsDir, { 'broken.json': '{"sche' })
  command.env.COLUMNS = '80'
  const { code, out, err } = await command.run('list')
  assert.deepEqual([code, /broken\.json: broken JSON/.test(err)], [0, true])
  const lines = out.split('\n\n')[0].split('\n')
  const width = (text) => text.length + (text.match(/\p{Script=Han}/gu)?.length ?? 0)
  const outcomeColumns = lines.slice(0, 3).map((line) => width(line.split(/OUTCOME|done/)[0]))
  assert.deepEqual([lines.length, new Set(outcomeColumns).size, Math.max(...lines.map(width)) <= 80], [4, 1, true])
  for (const words of [
    ['list'],
    ['list', '--json'],
    ['show', 'ses_h', '-d'],
    ['search', 'plain'],
    ['export', 'ses_h', '--with-text'],
    ['export', 'ses_h', '-f', 'csv'],
    ['export', 'ses_h', '-f', 'markdown'],
  ]) {
    assert.doesNotMatch((await command.text(...words)).replaceAll('\n', ''), /[\p{Cc}\u202e]/u, words.join(' '))
  }
})

test('megabytes arrive whole through a slow pipe, and a closed pipe is quiet', async () => {
  const command = new Command()
  record(command, 's', { steps: [{ deltas: ['word '.repeat(600_000)] }] })
  const slow = command.start('export', '--with-text')
  slow.stdout.on('data', () => (slow.stdout.pause(), setTimeout(() => slow.stdout.resume(), 5)))
  assert.equal(JSON.parse((await slow.ended).out).steps[0].text.length, 3e6)
  const closed = command.start('export', '--with-text')
  closed.stdout.once('data', () => closed.stdout.destroy())
  const { code, err } = await closed.ended
  assert.deepEqual([code, err], [0, ''])
})

test('doctor names a bad option, a blocked folder and a stale copy', async () => {
  const command = new Command()
  const manifest = 'node_modules/opencode-metrics-plugin-lite/package.json'
  writeFiles(command.home, {
    'opencode.json': '{"plugin": ["opencode-metrics-plugin-lite"]}',
    '.opencode/opencode-metrics.json': '{"agent": [], "dirs": {"eventsDir": "opencode.json/events"}}',
    [`.cache/opencode/packages/opencode-metrics-plugin-lite@latest/${manifest}`]: '{"version": "0.0.9"}',
    [`.cache/opencode/npm/opencode-metrics-plugin-lite@latest/1700000000/${manifest}`]: '{"version": "99.0.0"}',
  })
  const { ok, problems } = await command.json('doctor')
  const expected = [
    /agent: unknown option/,
    /has not started/,
    /Cannot write.*opencode\.json is a file/,
    /stale copy \(0\.0\.9\): delete .*packages.opencode-metrics-plugin-lite@latest$/,
  ]
  assert.deepEqual([ok, problems.length], [false, expected.length])
  expected.forEach((pattern, index) => assert.match(problems[index], pattern))
})

test('every command has help with an example, and shells get completions', async () => {
  const command = new Command()
  const names = [...(await command.text('--help')).matchAll(/^ {2}([a-z]+) {2,}[A-Z]/gm)]
    .map(([, name]) => name)
    .filter((name) => name !== 'help')
  const released = 'list show diff check search report export import run attach doctor prune completions schema'
  for (const name of released.split(' ')) assert.ok(names.includes(name), name)
  for (const name of names)
    assert.match(await command.text(name, '--help'), new RegExp(`Examples?:\n[^]*opencode-metrics ${name}`))
  for (const shell of ['bash', 'zsh', 'fish', 'powershell'])
    assert.match(await command.text('completions', shell), /require-green-build/)
})

test('list shows the spend so far of a run without a log that was recorded with other prices', async (t) => {
  const command = new Command()
  const prices = { other: { input: 1, output: 1 } }
  const options = { dirs: command.dirs, prices, eventLogging: false, checkpointFlushIntervalMs: 600_000 }
  const [recording, session] = [new Recording(options), new Session('s')]
  t.after(() => recording.runtime.dispose())
  recording.save(session.create(), session.prompt('go'), session.step({})).send(session.step({}), session.step({}))
  await until(async () => (await command.json('list'))[0].cost === 0.75, 'all three steps in the list')
})
