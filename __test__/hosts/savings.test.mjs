// On both real hosts: run a job, merge the setting that `why` prints, and run it again. The model's own bill must fall
// by an amount inside the printed range, and `diff` must credit the change.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'

import { Command } from '../support/command.mjs'
import { readJson, writeFiles } from '../support/files.mjs'
import { HOSTS, Scene, TITLED } from '../support/host.mjs'
import { bill, PRICES } from '../support/model.mjs'

/** Keep-alives are advised at four fifths of this, and the rest is all the time by which one may be late. */
const LIFETIME_MS = 12_000
const FAST_FACTOR = 2.5
/** The two runs' prompts differ by a few tokens, such as the model's name. */
const NOISE_USD = 0.001

const lines = (name, count) =>
  Array.from({ length: count }, (_, line) => `${name}[${line}:${line * 7}]{x=1,y=2};\n`).join('')
const echoes = (host, count) => Array.from({ length: count }, (_, step) => ({ calls: [host.shell(`echo ${step}`)] }))
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value)
const merged = (base, over) =>
  isObject(base) && isObject(over)
    ? { ...base, ...Object.fromEntries(Object.entries(over).map(([key, value]) => [key, merged(base[key], value)])) }
    : over

function mergeConfig(scene, setting) {
  const config = merged(readJson(scene.project, 'opencode.json'), setting)
  writeFiles(scene.project, { 'opencode.json': JSON.stringify(config) })
}

const costOf = (rows) =>
  rows.reduce((sum, row) => sum + bill([row]).cost * (row.model.endsWith('-fast') ? FAST_FACTOR : 1), 0)

/** Proves the saving of `kind`, which `diff` must put down to `cause`. It gives both runs' snapshots. */
async function prove(t, host, { kind, cause, turns, files = {}, config = {} }) {
  const scene = await Scene.start(host, { first: turns, again: turns }, { files, cache: true })
  t.after(() => scene.stop())
  mergeConfig(scene, config)
  const command = Object.assign(new Command(scene.home), { cwd: scene.project })
  const run = async (play) => {
    scene.model.forget()
    const start = scene.model.ledger.length
    await scene.run(`PLAY:${play}`, ...TITLED)
    return costOf(scene.model.ledger.slice(start))
  }

  const before = await run('first')
  await scene.snapshot()
  const { savings } = await command.json('why')
  const saving = savings.find((found) => found.kind === kind)
  assert.ok(saving?.setting, JSON.stringify(savings))
  mergeConfig(scene, saving.setting)
  const after = await run('again')

  const [saved, { low, high }] = [before - after, saving]
  const figures = Object.entries({ before, after, saved, low, high }).map(([name, usd]) => `${name} ${usd.toFixed(4)}`)
  t.diagnostic(`${host.name} ${kind}: ${figures.join(', ')}; ${JSON.stringify(saving.setting)}`)
  assert.ok(saved > NOISE_USD && saved >= low - NOISE_USD && saved <= high + NOISE_USD, figures.join(', '))

  const runs = scene.snapshots()
  const { split } = await command.json('diff', ...runs.map(({ header }) => header.sessionId))
  const [[largest]] = Object.entries(split).toSorted(([, left], [, right]) => left - right)
  assert.equal(largest, cause, JSON.stringify(split))
  return runs
}

const MANUAL = Array.from({ length: 400 }, (_, rule) => `Rule ${rule} of the atlas tells where a screen goes.`).join(
  ' ',
)
const UNUSED_TOOL = {
  '1.x': {
    '.opencode/plugin/atlas.js': `export const Atlas = async () => ({
      tool: { atlas: { description: '${MANUAL}', args: {}, execute: async () => 'ok' } } })`,
  },
  '2.x': {
    '.opencode/plugins/atlas.js': `export default { id: 'atlas', setup: (context) => context.tool.transform((tools) =>
      tools.add({ name: 'atlas', description: '${MANUAL}', input: { type: 'object', properties: {} },
        options: { codemode: false }, execute: async () => ({ content: 'ok' }) })) }`,
  },
}

for (const host of HOSTS) {
  describe(`savings on ${host.name}`, () => {
    test('compacting earlier', async (t) => {
      const names = ['a', 'b', 'c', 'd', 'e']
      const files = Object.fromEntries(names.map((name) => [`${name}.log`, lines(name, 1750)]))
      const turns = [...names.map((name) => ({ calls: [host.shell(`cat ${name}.log`)] })), ...echoes(host, 30)]
      await prove(t, host, { kind: 'compact-earlier', cause: 'compaction', turns, files })
    })

    test('leaving the fast tier', async (t) => {
      const model = (factor) => ({
        tool_call: true,
        limit: { context: 200_000, output: 8000 },
        cost: Object.fromEntries(Object.entries(PRICES).map(([name, rate]) => [name, rate * factor])),
      })
      const models = { 'gpt-5.5': model(1), 'gpt-5.5-fast': model(FAST_FACTOR) }
      const config = { model: 'mock/gpt-5.5-fast', provider: { mock: { models } } }
      await prove(t, host, { kind: 'standard-tier', cause: 'price', turns: echoes(host, 2), config })
    })

    test('dropping an unused tool', async (t) => {
      const files = UNUSED_TOOL[host.name]
      await prove(t, host, { kind: 'smaller-prefix', cause: 'prefix', turns: echoes(host, 3), files })
    })

    if (!host.isV2) return
    test('keeping the cache alive, whose requests are marked as a gap', async (t) => {
      const prices = { 'mock/*': { cacheLifetimeMs: LIFETIME_MS } }
      const files = { 'a.log': lines('a', 1750), '.opencode/opencode-metrics.json': JSON.stringify({ prices }) }
      const wait = (step) => host.shell(`node -e "setTimeout(() => ${step}, ${LIFETIME_MS + 100})"`)
      const turns = [
        { calls: [host.shell('cat a.log')] },
        { calls: [wait(1)] },
        { lapseAfterMs: LIFETIME_MS, calls: [wait(2)] },
        { lapseAfterMs: LIFETIME_MS, text: 'Done.' },
      ]
      const runs = await prove(t, host, { kind: 'cache-lifetime', cause: 'cacheBreaks', turns, files })
      const gaps = runs.map(({ digest }) => digest.gaps.map((gap) => gap.kind))
      assert.deepEqual(gaps, [[], ['uncounted-requests']])
    })
  })
}
