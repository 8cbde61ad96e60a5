// The commands that read many runs at once, on made-up nights whose figures are known.

import assert from 'node:assert/strict'
import { cpSync, existsSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command, startNode } from './support/command.mjs'
import { Session, ticking } from './support/events.mjs'
import { readText, root, until, writeFiles } from './support/files.mjs'
import { evaluate, Recording } from './support/recording.mjs'

const HOUR = 36e5
const NOISE = '> hvigor Finished :entry:default@CompileResource... after 12 ms\n'.repeat(40)
const hvigor = (output) => ({ tool: ['bash', { command: 'hvigorw assembleHap 2>&1 | tail -200' }, output, 0] })
const GREEN = hvigor('> hvigor BUILD SUCCESSFUL in 1 s')
/** The error is in the middle, which no preview keeps. */
const RED = hvigor(
  `${NOISE}1 ERROR: 10505001 ArkTS Compiler Error\nError Message: Cannot find name 'router'. At File: /app/Index.ets:3:1\n\n${NOISE}> hvigor ERROR: BUILD FAILED in 1 s`,
)
const pick = (items, ...keys) => items.map((item) => keys.map((key) => item[key]))

/** Steps cost 0.25 unless they say otherwise. */
function record(command, id, steps, { at = Date.now() - HOUR, tick, dirs = command.dirs, ...options } = {}) {
  const [batch, job] = id.split('-')
  const session = new Session(id, { clock: ticking(at, tick), prefix: at })
  const recording = new Recording({ dirs, batch, job, ...options })
  let arrival = at
  for (const event of [...session.create(), ...session.round('go', ...steps)])
    recording.runtime.event({ event, at: (arrival = event.properties.time ?? arrival) })
  recording.save().runtime.dispose()
}

/** A run whose process is killed while a permission waits. */
async function die(command, id) {
  const [batch, job] = id.split('-')
  const body = `
    const session = new Session(given.id, { clock: () => Date.now() - 5 * 36e5 })
    const ask = { id: 'ask', permission: 'bash', patterns: ['rm -r build'] }
    const events = [...session.create(), ...session.prompt('go'), ...session.step(), session.event('permission.asked', ask)]
    for (const event of events) recording.runtime.event({ event, at: session.clock() })
    recording.save()
    process.kill(process.pid, 'SIGKILL')`
  await startNode(evaluate({ id, options: { dirs: command.dirs, batch, job } }, body)).ended
}

let shared
/** Two nights, which tests only read. */
function nights() {
  return (shared ??= (async () => {
    const command = new Command()
    const [monday, tuesday] = [{ at: Date.now() - 30 * HOUR }, { at: Date.now() - 2 * HOUR }]
    await die(command, 'mon-mail')
    record(command, 'mon-notes', [RED, RED, RED, RED], monday)
    record(command, 'mon-maps', [GREEN], monday)
    record(command, 'mon-chat', [GREEN], { at: Date.now() - 3 * HOUR })
    record(command, 'tue-mail', [{}, {}, RED, GREEN], tuesday)
    record(command, 'tue-notes', [RED, {}], tuesday)
    record(command, 'tue-maps', [{}, GREEN], tuesday)
    record(command, 'tue-chat', [{ ...GREEN, cost: 0 }], tuesday)
    return command
  })())
}

test('list gives outcomes with reasons, and keeps them at any width', async () => {
  const command = await nights()
  assert.deepEqual(
    pick(await command.json('list', '--batch', 'mon', '--sort', 'outcome', '-n', '3'), 'outcome', 'reason', 'listCost'),
    [
      ['dead', 'its process died waiting for a permission (bash: rm -r build)', 0.25],
      ['red', "the last 4 hvigor builds failed: 10505001 Cannot find name 'router'.", 1],
      ['green', 'the last hvigor build succeeded', 0.25],
    ],
  )
  assert.deepEqual(
    pick(await command.json('list', '--batch', 'tue', '--sort', 'list-cost'), 'job', 'listCost', 'unpricedSteps').slice(
      -1,
    ),
    [['chat', null, 1]],
  )
  // Around New Year, a date from last year needs room for its year.
  const forYear = new Date(Date.now() - 31 * HOUR).getFullYear() < new Date(Date.now() + HOUR).getFullYear() ? 5 : 0
  for (const columns of [24, 50 + forYear, 80]) {
    const narrow = Object.assign(new Command(command.home), { env: { ...command.env, COLUMNS: columns } })
    const lines = (await narrow.text('list', '--job', 'notes')).trimEnd().split('\n')
    const rows = lines.filter((line) => /notes +.*red/.test(line))
    assert.deepEqual([rows.length, lines.filter((line) => line.length > columns)], [2, []])
    if (columns >= 50) assert.notEqual(...rows.map((row) => row.match(/\d\d-\d\d \d\d:\d\d/)[0]))
  }
})

test('a wait runs up to now, a failure gives its error, and a death its 429', async (t) => {
  const command = new Command()
  const body = `
    const at = Date.now() - 36e5
    const tell = (id, type, properties) => {
      const session = new Session(id, { clock: () => at })
      const events = [...session.create(), ...session.prompt('go'), ...session.step({ deltas: [], isOpen: true }), session.event(type, properties)]
      for (const event of id === 'failed' ? [...events, ...session.idle()] : events) recording.runtime.event({ event, at })
    }
    tell('asking', 'permission.asked', { id: 'ask', permission: 'bash', patterns: ['rm -r build'] })
    tell('limited', 'session.status', { status: { type: 'retry', next: at + 1e7, message: '429 Too Many Requests' } })
    tell('failed', 'session.error', { error: { name: 'APIError', data: { message: 'No credit left' } } })
    recording.save()
    console.log('ready')
    setInterval(() => {}, 1000)`
  const child = startNode(evaluate({ options: { dirs: command.dirs } }, body))
  t.after(() => child.kill('SIGKILL'))
  await until(
    () => child.out,
    'the sessions',
    () => child.err,
  )
  const listed = async (id) => (await command.json('list')).find(({ sessionId }) => sessionId === id)
  const { outcome, reason, duration } = await listed('asking')
  assert.deepEqual([outcome, duration >= HOUR], ['stuck', true])
  assert.match(reason, /permission \(bash: rm -r build\) for 1h0\dm/)
  assert.match(await command.text('show', 'asking', '-d'), /permission +1h0\dm +100\.0%[^]*pending +1h0\dm/)
  assert.match(await command.text('export', 'asking', '-f', 'markdown'), /pending \| 1h0\dm/)
  assert.deepEqual(pick([await listed('failed')], 'outcome', 'reason'), [['failed', 'No credit left']])

  child.kill('SIGKILL')
  await child.ended
  assert.equal(
    (await listed('limited')).reason,
    'its process died waiting to retry (429 Too Many Requests); 1 retry in a row',
  )
})

test('summary adds up outcomes, money and recurring errors', async () => {
  const command = await nights()
  const summary = await command.json('summary')
  assert.deepEqual(pick([summary], 'runs', 'outcomes', 'cost', 'listCost', 'unpricedRuns', 'listCostPerGreen')[0], [
    8,
    { dead: 1, red: 2, green: 5 },
    3.75,
    3.75,
    1,
    0.75,
  ])
  assert.deepEqual(pick(summary.groups, 'key', 'runs', 'listCost'), [
    ['notes', 2, 1.5],
    ['mail', 2, 1.25],
    ['maps', 2, 0.75],
    ['chat', 2, 0.25],
  ])
  assert.deepEqual(pick(summary.buildErrors, 'code', 'message', 'count', 'runs', 'jobs', 'listCost'), [
    ['10505001', "Cannot find name 'router'.", 6, 3, 2, 1.25],
  ])
  const { findings } = await command.json('why', 'mon-notes')
  const stalled = (found) => found.find(({ kind }) => kind === 'stalled-fix').listCost
  assert.equal(stalled(summary.findings), stalled(findings))
  assert.match(
    await command.text('summary', '--batch', 'tue', '--baseline', 'mon'),
    /3 green, 1 red[^]*at least \$2\.00[^]*notes +red[^]*10505001[^]*mon → tue: 2 better, 1 worse, 1 same/,
  )
  assert.deepEqual(
    new Set(pick(await command.json('search', '10505001'), 'sessionId').flat()),
    new Set(['mon-notes', 'tue-notes', 'tue-mail']),
  )
  assert.match((await command.json('search', 'router'))[0].snippet, /Cannot find name 'router'/)
})

test('by day and by model, spend goes with each step', async () => {
  const command = new Command()
  command.env.TZ = 'Asia/Shanghai'
  // On Windows only the system's own zone counts.
  const zone = process.platform === 'win32' ? '' : '+08:00'
  // Each step takes three ticks, so the third starts after local midnight.
  record(command, 'b-j', [{}, { model: 'beta' }, { model: 'beta', cost: 1 }], {
    at: Date.parse(`2026-03-01T23:00${zone}`),
    tick: 4 * 60e3,
  })
  const groups = async (by) => pick((await command.json('summary', '--by', by)).groups, 'key', 'runs', 'listCost')
  assert.deepEqual(await groups('model'), [
    ['mock/beta', 1, 1.25],
    ['mock/alpha', 1, 0.25],
  ])
  assert.deepEqual(await groups('day'), [
    ['2026-03-01', 1, 0.5],
    ['2026-03-02', 1, 1],
  ])
  assert.deepEqual(
    (await groups('week')).map(([key]) => key),
    ['2026-W09', '2026-W10'],
  )
})

test("check --all judges each job's latest run, and the selection as a whole", async () => {
  const command = await nights()
  const judge = async (...words) => {
    const { code, out } = await command.run('check', '--all', '--json', ...words)
    const { runs, breaches } = JSON.parse(out)
    return [code, runs.filter(({ passed }) => !passed).map(({ job }) => job), breaches.map(({ check }) => check)]
  }
  const one = await command.run('check', '--batch', 'mon')
  assert.deepEqual([one.code, /4 runs match; took the latest, mon-chat.*check --all/.test(one.err)], [0, true])
  assert.deepEqual(await judge('--batch', 'mon'), [1, ['mail'], []])
  assert.deepEqual(await judge('--require-green-build'), [1, ['notes'], []])
  assert.deepEqual(await judge('--job', 'mail', '--max-total-cost', '1.25'), [0, [], []])
  assert.deepEqual(await judge('--job', 'mail', '--max-total-cost', '1.2', '--min-jobs', '2'), [
    1,
    [],
    ['max-total-cost', 'min-jobs'],
  ])
  assert.deepEqual(await judge('--batch', 'tue', '--max-total-list-cost', '100'), [1, [], ['max-total-list-cost']])
  assert.deepEqual(await judge('--batch', 'wed'), [1, [], ['selection']])
})

test('a verdict follows the outcome, then a cost beyond the spread of reruns', async () => {
  const { jobs } = await (await nights()).json('diff', '--batch', 'mon', 'tue')
  assert.deepEqual(pick(jobs, 'job', 'verdict', 'basis'), [
    ['maps', 'worse', 'listCost'],
    ['chat', 'same', 'tokens'],
    ['mail', 'better', 'outcome'],
    ['notes', 'better', 'listCost'],
  ])
  const [maps, chat, mail] = jobs
  const sum = Object.values(maps.split).reduce((total, part) => total + part)
  assert.deepEqual([sum.toFixed(8), mail.regressions], ['0.25000000', []])
  assert.deepEqual(
    [chat.split, chat.figures.cost.delta, chat.figures.listCost],
    [null, null, { a: 0.25, b: null, delta: null }],
  )

  const command = new Command()
  for (const [id, cost] of Object.entries({
    'a-noisy-1': 1,
    'a-noisy-2': 9,
    'b-noisy': 8,
    'a-calm-1': 1,
    'a-calm-2': 2,
    'b-calm': 8,
  }))
    record(command, id, [{ ...GREEN, cost, model: id[0] }])
  const text = await command.text('diff', '--batch', 'a', 'b')
  assert.match(text, /calm .* worse [^]*noisy .* same .*\n.*within the spread.*2 \(\$1\.00 to \$9\.00\) → 1/)
  assert.match(text, /model +in every job: mock\/a → mock\/b/)
})

test('several folders are read as one, in which a run counts once', async () => {
  const [command, other] = [new Command(), new Command()]
  record(command, 'n-both', [RED], { at: Date.now() - 2 * HOUR })
  cpSync(command.base, other.base, { recursive: true })
  record(other, 'n-both', [GREEN])
  record(other, 'n-there', [GREEN])
  const [here, there] = [command, other].map(({ dirs }) => ['--metrics-dir', dirs.metricsDir])
  for (const words of [
    ['summary', ...here, ...there],
    [...there, 'summary', ...here],
  ])
    assert.deepEqual(pick([await command.json(...words)], 'outcomes', 'cost'), [[{ green: 2 }, 0.75]])
  assert.equal((await command.json('show', 'n-both', ...here, ...there)).outcome, 'green')
  assert.equal((await command.run('check', '--all', ...here, ...there)).code, 0)

  const missing = await command.run('check', '--all', ...there, '--metrics-dir', 'unmounted')
  assert.deepEqual([missing.code, /unmounted is not a folder/.test(missing.err)], [2, true])
  writeFiles(other.dirs.metricsDir, { 'torn.json': '{"sche' })
  assert.match((await command.run('check', '--all', ...there)).out, /unreadable .*torn\.json[^]*did not pass/)
})

test('labels outlast a resume, a prune and another import, and exports carry them', async () => {
  const command = new Command()
  record(command, 'old-app', [{}], { at: Date.now() - 2 * HOUR })
  record(command, 'old-other', [{}])
  await command.text('label', 'old-app', '--set-job', '笔记', '--tag', 'score=0.8', '--tag', 'draft=yes')
  await command.text('label', '--all', '--with-tag', 'draft', '--set-batch', 'new', '--tag', 'draft=')
  record(command, 'old-app', [{}])
  await command.text('prune', '--older-than', '0s', '--yes')
  assert.deepEqual(pick(await command.json('list', '--tag', 'score=0.8'), 'batch', 'job', 'tags', 'cost'), [
    ['new', '笔记', { score: '0.8' }, 0.5],
  ])
  for (const [format, pattern] of Object.entries({
    json: /"tags":\{"score":"0.8"\}/,
    csv: /,tags(,.*)?\n.*"\{""score"":""0.8""\}"/,
    markdown: /^"tag_score": "0.8"$/m,
    otlp: /"opencode.tag.score","value":\{"stringValue":"0.8"/,
  }))
    assert.match(await command.text('export', 'old-app', '-f', format), pattern)

  const message = { id: 'one', model: 'alpha', content: [], usage: { input_tokens: 3, output_tokens: 4 } }
  const line = { sessionId: 'session', timestamp: '2026-03-01T10:00:00Z', type: 'assistant', message }
  writeFiles(command.cwd, { 'session.jsonl': `${JSON.stringify(line)}\n` })
  await command.text('import', 'session.jsonl')
  await command.text('label', '--all', '--until', '2026-03-02', '--set-batch', 'imported')
  await command.text('import', 'session.jsonl')
  assert.equal((await command.json('list', '--batch', 'imported')).length, 1)
  assert.equal((await command.run('label', '--all', '--batch', 'none', '--tag', 'a=b')).code, 2)
})

test('a listing prices a run as its steps do, in either format and under any tiers', async () => {
  const command = new Command()
  cpSync(join(root, '__test__/fixtures/format-1'), command.base, { recursive: true })
  record(
    command,
    'b-tiers',
    [1000, 50_000, 70_000, 250_000].map((input) => ({ input, cost: 0 })),
  )
  const tiered = (above) => ({ prices: { '*': { input: 1, output: 2, tiers: [{ above, input: 7, output: 9 }] } } })
  for (const options of [{}, tiered(200_000), tiered(60_000)]) {
    writeFiles(command.cwd, { '.opencode/opencode-metrics.json': JSON.stringify(options) })
    for (const { sessionId, listCost, outcome } of await command.json('list')) {
      const shown = await command.json('show', sessionId)
      assert.deepEqual([listCost?.toFixed(9), outcome], [shown.list_cost_usd?.toFixed(9), shown.outcome])
    }
  }
})

test('a summary of many runs is remembered until a run, a price or a prune says otherwise', async () => {
  const command = new Command()
  record(command, 'b-first', [RED])
  const [path, cache] = [(id) => join(command.dirs.metricsDir, `${id}.json`), join(command.dirs.metricsDir, '.cache')]
  const copy = (id) => readText(path('b-first')).replaceAll('b-first', id)
  await command.json('summary')
  assert.equal(existsSync(cache), false)
  for (let count = 1; count < 400; count++) writeFileSync(path(`copy${count}`), copy(`copy${count}`))
  const first = await command.json('summary')
  assert.deepEqual([first.listCost, existsSync(cache), await command.json('summary')], [100, true, first])

  writeFileSync(path('copy1'), copy('copy1').replaceAll('"cost":0.25', '"cost":1.25'))
  rmSync(path('copy2'))
  assert.equal((await command.json('summary')).listCost, 100.75)
  writeFiles(command.cwd, { '.opencode/opencode-metrics.json': '{"prices": {"*": {"input": 0, "output": 1000000}}}' })
  assert.equal((await command.json('summary')).listCost, 399 * 15)
  await command.text('prune', '--older-than', '0s', '--snapshots', '--yes')
  assert.equal(existsSync(cache), false)
})

test('list --watch prints again when a run moves on', async (t) => {
  const command = new Command()
  record(command, 'b-first', [GREEN])
  const watcher = command.start('list', '--watch', '--json')
  t.after(() => watcher.kill())
  await until(() => watcher.out.endsWith('\n'))
  record(command, 'b-second', [RED])
  await until(() => watcher.out.endsWith('\n') && watcher.out.includes('"red"'))
  const lines = watcher.out.trimEnd().split('\n')
  assert.deepEqual(
    [lines[0], lines.at(-1)].map((line) => JSON.parse(line).length),
    [1, 2],
  )

  watcher.stdout.destroy()
  record(command, 'b-third', [GREEN])
  assert.equal((await watcher.ended).code, 0)
})

test('tables are Chinese when asked; a pipe, JSON and CSV stay English', async () => {
  const english = await nights()
  const command = Object.assign(new Command(english.home), { env: { ...english.env, LANG: 'zh_CN.UTF-8' } })
  const han = /\p{Script=Han}/u
  for (const words of [
    ['list'],
    ['summary', '--baseline', 'mon'],
    ['show', 'mon-mail', '-d'],
    ['diff', '--batch', 'mon', 'tue'],
    ['diff', 'mon-maps', 'tue-maps'],
    ['check', '--all', '--batch', 'mon'],
  ]) {
    const [piped, asked, json] = await Promise.all(
      [[], ['--lang', 'zh'], ['--lang', 'zh', '--json']].map((more) => command.run(...words, ...more)),
    )
    assert.deepEqual(
      [piped, asked, json].map(({ out }) => han.test(out)),
      [false, true, false],
      words.join(' '),
    )
    assert.doesNotMatch(piped.out, /modelWait/)
  }
  assert.doesNotMatch(await command.text('export', '--all', '-f', 'csv', '--lang', 'zh'), han)
})
