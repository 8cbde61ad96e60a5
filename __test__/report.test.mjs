// What `report` puts into its page. `page.test.mjs` looks at the page in browsers.

import assert from 'node:assert/strict'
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
