// What `report` puts into its page. `page.test.mjs` looks at the page in browsers.

import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { before, test } from 'node:test'

import { Command } from './support/command.mjs'
import { readText } from './support/files.mjs'
import { BUILD, GREEN, Job, red } from './support/job.mjs'

const command = new Command()
const DAY = 86_400_000

/** The page's JSON elements, by id. */
async function embedded(...words) {
  const { code, out, err } = await command.run('report', '-o', '-', ...words)
  assert.equal(code, 0, err)
  const elements = [...out.matchAll(/<script id="([\w-]+)" type="application\/json">(.*?)<\/script>/g)]
  const sizes = Object.fromEntries(elements.map(([, id, json]) => [id, Buffer.byteLength(json)]))
  return { ...Object.fromEntries(elements.map(([, id, json]) => [id, JSON.parse(json)])), sizes, html: out, err }
}

before(() => {
  for (const [id, batch, name, age, prompt, ending] of [
    ['a1', 'monday', 'notes', 3, 'PRIVATE: port it', (job) => [job.step(...red(10505001, 'PRIVATE name')), job.end()]],
    ['a2', 'tuesday', 'notes', 2, 'PRIVATE: port it with care', (job) => [job.step(...GREEN), job.end()]],
    ['b2', 'tuesday', 'maps', 1, 'PRIVATE', (job) => [job.retried('PRIVATE 429'), job.fails('PRIVATE credit')]],
  ]) {
    const job = new Job(id, { start: Date.now() - age * DAY })
    const groups = [job.begin(prompt), job.reads(12), job.cold(), job.asks('PRIVATE', 'once'), ...ending(job)]
    job.record({ dirs: command.dirs, batch, job: name }, ...groups).runtime.dispose()
  }
})

test("a night's figures are those of summary, and the baseline's runs are shown but not counted", async () => {
  const words = ['--batch', 'tuesday', '--baseline', 'monday']
  const [{ overview }, summary] = await Promise.all([embedded('--all', ...words), command.json('summary', ...words)])
  assert.equal(overview.night.listCost, `$${summary.listCost.toFixed(2)}`)
  assert.deepEqual(
    overview.runs.map(({ id, outcome, isCounted }) => [id, outcome, isCounted]),
    [
      ['b2', 'failed', true],
      ['a2', 'green', true],
      ['a1', 'red', false],
    ],
  )
  assert.deepEqual(overview.night.comparison.jobs.rows[0].cells.slice(0, 2), [
    'notes',
    [{ en: 'better', zh: '变好' }, 'good'],
  ])
})

test('a night holds no text unless asked, yet tells that the prompt changed and that there was an error', async () => {
  const [plain, full] = await Promise.all([embedded('--all'), embedded('--all', '--with-text')])
  assert.doesNotMatch(plain.html, /PRIVATE/)
  const changes = ({ overview }) =>
    JSON.stringify(overview.night.comparison.details.find(({ title }) => title.en === 'What changed'))
  assert.match(changes(plain), /"prompt".*changed/)
  assert.match(changes(full), /\+ PRIVATE: port it with care/)
  assert.match(plain.overview.runs[0].reason.en, /ended with an error/)
  assert.match(full.overview.runs[0].reason, /PRIVATE credit/)
})

test('errors without a code are told apart even where their messages are left out', async () => {
  const [own, job] = [new Command(), new Job('n')]
  const fails = (cause) => job.step(...BUILD, `ninja: error: PRIVATE ${cause}\n> hvigor ERROR: BUILD FAILED in 2 s`, 1)
  const groups = [job.begin(), ...['is missing', 'is missing', 'has a cycle'].map(fails), job.end()]
  job.record({ dirs: own.dirs }, ...groups).runtime.dispose()
  const { overview, html } = await embedded('--all', '--metrics-dir', own.dirs.metricsDir)
  assert.deepEqual(overview.night.errors.map(({ count, step }) => [count, step]).toSorted(), [
    [1, 3],
    [2, 1],
  ])
  assert.doesNotMatch(html, /PRIVATE/)
})

test("past its size a page leaves out text, then the oldest runs' steps, then their findings, and says so", async () => {
  const { sizes, err, html } = await embedded('--all', '--with-text')
  assert.equal(err, '')
  const parts = ['details', 'steps', 'texts'].flatMap((kind) => [0, 1, 2].map((place) => `${kind}-${place}`))
  for (const count of [1, 3, 5, 7]) {
    const bytes = parts.slice(count).reduce((left, id) => left - sizes[id], Buffer.byteLength(html))
    const cut = await embedded('--all', '--with-text', '--max-size', String((bytes + 200) / 1e6))
    assert.deepEqual(Object.keys(cut.sizes), ['overview', ...parts.slice(0, count)])
    assert.ok(Buffer.byteLength(cut.html) <= bytes + 200)
    assert.equal(cut.overview.runs.length, 3)
    assert.match(cut.err, /left out: raise --max-size/)
  }
})

test('a page of many runs keeps within a small limit, counts them all, and says how many it does not list', async () => {
  const [own, job, runs] = [new Command(), new Job('ses_000'), 400]
  const groups = [job.begin(), job.step(...red()), job.end()]
  job.record({ dirs: own.dirs, batch: 'batch-0', job: 'job-0' }, ...groups).runtime.dispose()
  const snapshot = readText(own.dirs.metricsDir, 'ses_000.json')
  for (let copy = 1; copy < runs; copy++) {
    const labelled = snapshot.replaceAll('batch-0', `batch-${copy % 2}`).replaceAll('job-0', `job-${copy >> 1}`)
    writeFileSync(join(own.dirs.metricsDir, `ses_${copy}.json`), labelled.replaceAll('ses_000', `ses_${copy}`))
  }
  const { overview, html, err } = await embedded('--all', '--max-size', '0.3', '--metrics-dir', own.dirs.metricsDir)
  const { night, unlisted } = overview
  assert.ok(Buffer.byteLength(html) <= 300_000, `${Buffer.byteLength(html)} bytes`)
  assert.ok(overview.runs.length > 20)
  assert.deepEqual([overview.runs.length + unlisted, night.runs, night.errors[0].runs], [runs, runs, runs])
  assert.equal(night.comparison.jobs.rows.length + night.comparison.jobsLeftOut, runs / 2)
  assert.match(err, new RegExp(`within 0.3 MB, ${unlisted} older runs, which only the totals count`))
})

test('a night leads with the findings that summary shows', async () => {
  const [own, job] = [new Command(), new Job('n')]
  const groups = [job.begin(), job.reads(12), job.cold(), ...[1, 2, 3, 4].map(() => job.step(...red())), job.end()]
  job.record({ dirs: own.dirs }, ...groups).runtime.dispose()
  const [{ overview }, screen] = await Promise.all([
    embedded('--all', '--metrics-dir', own.dirs.metricsDir),
    own.text('summary'),
  ])
  const { findings } = overview.night
  assert.deepEqual(new Set(findings.map(({ isNotable }) => isNotable)), new Set([true, false]))
  for (const { title, isNotable } of findings) assert.equal(screen.includes(title.en), isNotable, title.en)
})

test('a fix shows the lines that each kind of edit changed, on a page with text only', async () => {
  const [own, job] = [new Command(), new Job('n')]
  const edits = [
    ['multiedit', { filePath: 'A.ets', edits: [{ oldString: 'a\nPRIVATE\nz', newString: 'a\nnew\nz' }] }],
    ['apply_patch', { patchText: '*** Begin Patch\n*** Update File: B.ets\n@@\n kept\n-PRIVATE\n+new\n*** End Patch' }],
    ['write', { filePath: 'C.ets', content: 'PRIVATE\n'.repeat(8) }],
  ].map((call) => job.step(...call, 'Done.'))
  const groups = [job.begin(), job.step(...red()), ...edits, job.step(...GREEN)]
  const SED = "sed -i 's/PRIVATE/new/' D.ets"
  groups.push(job.step(...red(10605008)), job.step('bash', { command: SED }, '', 0), job.step(...GREEN), job.end())
  job.record({ dirs: own.dirs }, ...groups).runtime.dispose()
  const words = ['--all', '--metrics-dir', own.dirs.metricsDir]
  const [plain, full] = await Promise.all([embedded(...words), embedded(...words, '--with-text')])
  const fixOf = ({ overview }, code) => overview.night.errors.find((error) => error.code === code).fix
  const shown = fixOf(full, '10505001').edits.map(({ step, files, lines, linesLeftOut }) => [
    step,
    files,
    lines.map(({ isAdded, text }) => (isAdded ? '+' : '-') + text).join(''),
    linesLeftOut,
  ])
  assert.deepEqual(shown, [
    [2, 'A.ets', '-PRIVATE+new', 0],
    [3, 'B.ets', '-PRIVATE+new', 0],
    [4, 'C.ets', '+PRIVATE'.repeat(6), 2],
  ])
  assert.deepEqual(fixOf(plain, '10505001').steps, [2, 3, 4])
  assert.deepEqual([fixOf(full, '10605008').edits[0].command, fixOf(plain, '10605008').steps], [SED, [7]])
  assert.doesNotMatch(plain.html, /PRIVATE/)
})

test('without scripts the file still tells the outcomes, and it carries its licences', async () => {
  const html = readText((await command.text('report', '--all')).trim())
  assert.match(html, /<noscript>[^]*>maps<[^]*>failed<[^]*<\/noscript>/)
  assert.match(html, /BSD 3-Clause License[^]*The MIT License/)
})

test('what cannot be written is refused with its cause', async () => {
  for (const [words, message] of [
    [['--all', '--batch', 'friday'], /monday/],
    [['--all', '--batch', 'monday', '--baseline', 'monday'], /every run that matches is in the baseline/],
    [['--baseline', 'monday'], /--all/],
    [['--max-size', 'big'], /expected a number/],
  ]) {
    const { code, err } = await command.run('report', ...words)
    assert.equal(code, 2)
    assert.match(err, message)
  }
})
