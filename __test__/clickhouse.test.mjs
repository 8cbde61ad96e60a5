// `example/clickhouse`: its load command, tables and queries give the figures of `summary` in real ClickHouse.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { cpSync, readdirSync, rmSync, utimesSync } from 'node:fs'
import { createServer } from 'node:http'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'

import { assertAgreement, capture, ClickHouse, load, missing, summariesOf } from './support/clickhouse.mjs'
import { Command, startNode } from './support/command.mjs'
import { exported, storedMessages } from './support/events.mjs'
import { root, scratchFolder, until, writeFiles } from './support/files.mjs'
import { GREEN, Job, red } from './support/job.mjs'
import { evaluate } from './support/recording.mjs'
import { codexHeader, codexTurn } from './support/transcripts.mjs'

/** Ten seconds before midnight in Shanghai, and in the afternoon in UTC. */
const START = Date.parse('2026-03-02T15:59:50Z')
const DAY = 86_400_000
const ODD_NAME = '=1+1 "地图",\n\'二\' \\N'
const GUARDED_NAME = "'=quiet"
const TEAM = '移动端 "core"'
const uncoded = (line) => [
  'bash',
  { command: 'cargo build' },
  `error: PRIVATE is unclosed on line ${line}\n --> src/a.rs:${line}:1\nerror: could not compile \`app\``,
  101,
]

/** A machine whose runs were all stored long ago. It has every kind of cost, and one run that still works. */
async function fleet(t) {
  const command = new Command()
  command.env.TZ = 'Asia/Shanghai'
  const jobs = {}
  const record = (id, batch, work, options) => {
    const job = (jobs[id] ??= new Job(id, { start: START, isBilled: true, ...options }))
    job.record({ dirs: command.dirs, batch, job: id }, ...work(job)).runtime.dispose()
  }
  // Real recordings from before runs named their machine. One has spend outside its steps.
  cpSync(join(root, '__test__/fixtures/format-2'), command.base, { recursive: true })
  record('notes', 'mon', (job) => [
    job.begin(),
    job.step(...red()),
    job.delegates('Fix it', 'Fixer'),
    job.step(...uncoded(3)),
    job.end(),
  ])
  record('maps', 'mon', (job) => [job.begin(), job.step(...red()), job.step(...uncoded(7)), job.end()], {
    isBilled: false,
    title: ODD_NAME,
  })
  record('chat', 'mon', (job) => [job.begin(), job.step(...GREEN), job.end()], { isBilled: false, model: 'unheard' })
  record('shop', 'mon', (job) => [job.begin(), job.step(...red(10505002)), job.end()])
  record('bank', 'mon', (job) => [job.begin(), job.read(), job.end()], { model: 'alpha' })
  record('quiet', 'mon', (job) => [job.begin(), job.step(...GREEN), job.end()])
  await command.text('label', 'maps', '--set-job', ODD_NAME)
  await command.text('label', 'quiet', `--set-job=${GUARDED_NAME}`)
  await command.text('label', 'notes', 'maps', '--tag', `team=${TEAM}`)

  const mail = new Job('mail', { start: START, isBilled: true })
  const events = [...mail.begin(), ...mail.step(...GREEN), ...mail.asks('rm -r build')]
  const body = `
    for (const event of given.events) recording.runtime.event({ event, at: given.at })
    recording.save()
    console.log('saved')
    process.stdin.resume()`
  const recorder = startNode(
    evaluate({ options: { dirs: command.dirs, job: 'mail' }, events, at: mail.time.now }, body),
  )
  const kill = () => recorder.kill('SIGKILL') && recorder.ended
  t.after(kill)
  await until(() => recorder.out.includes('saved'))

  const then = new Date(START + DAY)
  for (const name of readdirSync(command.base, { recursive: true })) utimesSync(join(command.base, name), then, then)
  return { command, jobs, record, kill }
}

function* aMinuteLater(job, events) {
  job.time.now += 60_000
  yield* events
}

async function start(t) {
  const house = await ClickHouse.start()
  t.after(house.stop)
  return house
}

const sessionsIn = ({ requests }) =>
  requests
    .at(-1)
    .body.match(/^[\w-]+(?=,)/gm)
    .slice(1)

test(
  'ClickHouse has the figures of summary, however often and in whatever order runs are loaded',
  { skip: missing },
  async (t) => {
    const house = await start(t)
    const { command, jobs, record, kill } = await fleet(t)
    const stale = new Command()
    stale.env.TZ = command.env.TZ
    for (const folder of ['metrics/notes.json', 'events/notes.log'])
      cpSync(join(command.base, folder), join(stale.base, folder))
    const [first, before] = await Promise.all([capture(command), summariesOf(command)])

    await t.test('a first load, and the same again', async () => {
      assert.deepEqual(
        before[0].buildErrors
          .filter(({ runs }) => runs === 2)
          .map(({ code }) => code)
          .toSorted(),
        ['10505001', null, null],
      )
      assert.ok(before[0].unpricedRuns > 0 && before[0].listCostIsEstimate)
      assert.equal(first.out, `Loaded ${before[0].runs} runs.\n`)
      await house.load(command)
      await house.receive(first)
      await assertAgreement(house, before)
    })

    await t.test('teams, machines and odd text arrive, and nothing that was said', async () => {
      const team = await command.json('summary', '--tag', `team=${TEAM}`)
      const { runs, list_cost } = (await house.query('cost', 'team')).find(({ key }) => key === TEAM)
      assert.deepEqual([runs, list_cost.toFixed(7)], [2, team.listCost.toFixed(7)])
      const machines = await house.query('cost', 'machine')
      assert.deepEqual(
        new Map(machines.map((row) => [row.key, row.runs])),
        new Map([
          [hostname(), 7],
          [null, 2],
        ]),
      )
      const titles = await house.ask("SELECT title, job FROM opencode_metrics.sessions WHERE session_id = 'maps'")
      assert.deepEqual(titles, [{ title: ODD_NAME, job: ODD_NAME }])
      assert.doesNotMatch(JSON.stringify(first.requests), /PRIVATE|router/)
    })

    // All of this happens to work that is months old.
    await kill()
    jobs.notes.time.now += DAY
    record('notes', 'tue', (job) => [
      job.session.prompt('Go on'),
      job.step('bash', { command: 'cargo build' }, 'Finished `dev` profile', 0),
      job.step(...GREEN),
      job.end(),
    ])
    await command.text('label', 'maps', '--set-batch', 'moved')
    await command.text('label', 'quiet', `--set-job=${GUARDED_NAME}`)
    const unheard = [...jobs.bank.begin(), ...jobs.bank.step(...GREEN), ...jobs.bank.end()]
    writeFiles(command.home, { 'bank.json': exported('bank', storedMessages(unheard)) })
    assert.match(await command.text('import', 'bank.json'), /^completed bank/)
    // Recorded anew from the same start, it no longer has any call or error.
    for (const file of ['metrics/shop.json', 'events/shop.log']) rmSync(join(command.base, file))
    delete jobs.shop
    record('shop', 'tue', (job) => [job.begin(), aMinuteLater(job, job.end())])
    const [second, after] = await Promise.all([
      capture(command, ['--since', '1d', '--with-text']),
      summariesOf(command),
    ])

    await t.test('--since brings a resume, a death, a label and an import, and leaves the rest', async () => {
      const [was, is] = [before, after].map(([{ latest }]) => latest.find(({ job }) => job === 'mail').outcome)
      assert.deepEqual([was, is], ['stuck', 'dead'])
      const sent = sessionsIn(second).filter((id) => !id.startsWith('ses_'))
      assert.deepEqual(sent.toSorted(), ['bank', 'mail', 'maps', 'notes', 'shop'])
      const batches = new Map(after[3].groups.map(({ key, outcomes }) => [key, outcomes]))
      assert.deepEqual([batches.get('mon').red, batches.get('tue').green], [1, 1])
      await house.receive(second)
      await assertAgreement(house, after)
      assert.match(JSON.stringify(await house.query('build-errors')), /PRIVATE is unclosed/)
    })

    await t.test('new prices win, and neither an earlier load nor a stale copy does', async () => {
      const prices = { 'mock/unheard': { input: 1, output: 2, cacheRead: 0.1 } }
      writeFiles(command.home, { '.opencode/opencode-metrics.json': JSON.stringify({ prices }) })
      const [third, priced] = await Promise.all([capture(command), summariesOf(command)])
      assert.ok(priced[0].listCost > after[0].listCost)
      await house.empty()
      await house.receive(third, second, first, await capture(stale))
      await assertAgreement(house, priced)
    })
  },
)

test('a run that goes on without its files keeps its earlier spend, and counts once', { skip: missing }, async (t) => {
  const house = await start(t)
  const [first, second] = [new Command(), new Command()]
  const job = new Job('notes', { start: START, isBilled: true })
  const work = (machine, ...groups) => job.record({ dirs: machine.dirs, job: 'notes' }, ...groups).runtime.dispose()
  const both = ['--metrics-dir', first.dirs.metricsDir, '--metrics-dir', second.dirs.metricsDir]
  const whole = () => Promise.all(['job', 'day'].map((by) => first.json('summary', '--by', by, ...both)))
  work(first, job.begin(), job.step(...red()), job.end())
  await first.text('label', 'notes', '--tag', 'team=mobile')
  await house.load(first)
  job.time.now += DAY
  work(second, [job.session.prompt('Go on')], job.step(...red()), job.step(...GREEN), job.end())
  const united = await whole()
  assert.ok(united[0].listCost > (await second.json('summary')).listCost)
  for (const [machine, ...words] of [[second], [first, ...both], [second]]) {
    await house.load(machine, ...words)
    const [{ key, runs, tokens, list_cost }] = await house.query('cost', 'team')
    assert.equal(key, 'mobile')
    assert.deepEqual([runs, tokens, list_cost.toFixed(7)], [1, united[0].tokens.total, united[0].listCost.toFixed(7)])
    assert.deepEqual(await house.ask('SELECT outcome, steps FROM opencode_metrics.sessions'), [
      { outcome: 'green', steps: 5 },
    ])
  }
  await assertAgreement(house, united)

  // Now neither the union nor the second piece has all, and their sum would count a part twice.
  job.time.now += DAY / 24
  work(second, [job.session.prompt('Once more')], job.end())
  await house.load(second)
  const [{ tokens, at_least }] = await house.query('cost', 'job')
  assert.deepEqual([tokens, at_least], [united[0].tokens.total, true])

  // Back on the first machine, the run's record spans the second's without having any of its steps.
  job.time.now += DAY
  work(first, [job.session.prompt('Finish it')], job.step(...GREEN), job.end())
  await house.load(first)
  const [[all], [sum]] = [await whole(), await house.query('cost', 'job')]
  assert.deepEqual([sum.runs, sum.tokens, sum.list_cost.toFixed(7)], [1, all.tokens.total, all.listCost.toFixed(7)])
})

test('a subagent that was imported by itself counts once when its root arrives', { skip: missing }, async (t) => {
  const [house, command] = [await start(t), new Command()]
  const spawned = { source: { subagent: { thread_spawn: { parent_thread_id: 'root' } } } }
  writeFiles(command.home, { 'in/child.jsonl': codexHeader('child', '/w', spawned) + codexTurn(20) })
  await command.text('import', 'in')
  await house.load(command)
  assert.deepEqual(await house.ask('SELECT session_id FROM opencode_metrics.sessions'), [{ session_id: 'child' }])
  writeFiles(command.home, { 'in/root.jsonl': codexHeader('root', '/w') + codexTurn(300) })
  await command.text('import', 'in')
  await house.load(command, '--since', '1d')
  await assertAgreement(house, await summariesOf(command, ['job']))
})

test('the load command signs in, stops at a failure and says why', async () => {
  const command = new Command()
  Object.assign(command.env, { CLICKHOUSE_USER: 'runner', CLICKHOUSE_PASSWORD: '密:码', TMPDIR: scratchFolder() })
  const [refused, late, mistyped, lost, misplaced, empty] = await Promise.all([
    capture(command, [], [403, 'Code: 516. Authentication failed']),
    capture(command, [], [200, 'Code: 241. Memory limit exceeded']),
    capture(command, ['--since', 'whenever']),
    load(command, 'clickhouse:8123'),
    capture(command, ['--metrics-dir', 'nowhere']),
    capture(command),
  ])
  assert.deepEqual(
    refused.requests.map(({ headers }) => headers.authorization),
    [`Basic ${Buffer.from('runner:密:码').toString('base64')}`],
  )
  assert.match(refused.err, /^cannot load steps: HTTP 403: Code: 516/)
  assert.match(late.err, /Memory limit/)
  assert.match(lost.err, /^usage/)
  assert.deepEqual([refused.code, late.code, mistyped.code, mistyped.requests, lost.code], [1, 1, 1, [], 2])
  assert.match(misplaced.err, /nowhere is not a folder/)
  assert.deepEqual([misplaced.code, empty.code, empty.out], [1, 0, 'Loaded 0 runs.\n'])
  assert.deepEqual(readdirSync(command.env.TMPDIR), [])
})

test('a load that is told to end leaves no table behind', { skip: process.platform === 'win32' }, async (t) => {
  const [{ cwd, env }, TMPDIR] = [new Command(), scratchFolder()]
  const server = createServer().listen(0, '127.0.0.1')
  t.after(() => server.close().closeAllConnections())
  await once(server, 'listening')
  const words = [join(root, 'example/clickhouse/load.mjs'), `http://127.0.0.1:${server.address().port}`]
  const loading = startNode(words, { cwd, env: { ...env, TMPDIR } })
  await once(server, 'request')
  assert.equal(readdirSync(TMPDIR).length, 1)
  loading.kill('SIGTERM')
  assert.deepEqual([(await loading.ended).code, readdirSync(TMPDIR)], [143, []])
})
