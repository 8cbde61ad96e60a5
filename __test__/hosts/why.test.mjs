// On both real hosts, `why` says what the model's cache knows to be true. One long session does all that loses a cache.

import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { after, before, describe, test } from 'node:test'

import { billedSnapshots, endScene, revealed } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { Command } from '../support/command.mjs'
import { readJson, readText, root, scratchFolder, writeFiles } from '../support/files.mjs'
import { HOSTS, Scene } from '../support/host.mjs'
import { bill, PRICES_BY_MODEL } from '../support/model.mjs'

const LIFETIME_MS = 1000
const KEY = 'planted-credential'
const LOGS = ['a', 'b', 'c', 'd', 'e', 'f'].map((name) => `${name}.log`)

/** Prose and figures differ in tokens per byte, so no fixed ratio gets both right. */
const prose = (name, lines) =>
  Array.from({ length: lines }, (_, line) => `${name} says that the build moved along nicely at stage ${line}\n`).join(
    '',
  )
const figures = (lines) => Array.from({ length: lines }, (_, line) => `[${line}:${line * 7}] {x=1,y=2};\n`).join('')

const FILES = {
  'AGENTS.md': 'Keep the pages small.\n',
  '.opencode/opencode-metrics.json': JSON.stringify({ prices: { 'mock/*': { cacheLifetimeMs: LIFETIME_MS } } }),
  'notes.txt': prose('notes', 250),
  'table.txt': figures(300),
  'child.txt': prose('child', 200),
  'late.txt': prose('late', 300),
  ...Object.fromEntries(LOGS.map((name) => [name, prose(name, 820)])),
}

/** What each host's requests really lose, by the prompt at which they do. */
const BREAKS = {
  '1.x': [
    ['edited', 'system-prompt'],
    ['denied', 'tools'],
    ['slow', 'idle'],
    ['beta', 'model'],
    ['trimmed', 'pruning'],
    ['compacted', 'compaction'],
    ['plan', 'tools'],
  ],
  '2.x': [
    ['denied', 'tools'],
    ['slow', 'idle'],
    ['beta', 'model'],
    ['trimmed', 'history'],
    // It appends an edit of AGENTS.md as a message, and takes it into the system prompt only when it compacts.
    ['compacted', 'system-prompt'],
  ],
}

/** 2.x prunes nothing by itself. This plugin does, and its hook runs after the recorder's. */
const TRIMMER = `export default { id: 'trimmer', setup: (context) => void context.session.hook('context', ({ messages }) => {
  if (!JSON.stringify(messages).includes('PLAY:trimmed')) return
  for (const part of messages.flatMap(({ content }) => content))
    if (/^[abc]\\.log says/.test(part.result?.value)) part.result = { type: 'text', value: 'Trimmed.' }
}) }`

function playsFor(host) {
  const cat = (name) => ({ reasoning: `Look at ${name}.`, calls: [host.shell(`cat ${name}`)] })
  return {
    start: [cat('notes.txt'), cat('table.txt'), { calls: [host.subagent('explore', 'PLAY:child')] }],
    child: [{ calls: [host.read('child.txt')] }],
    slow: [{ calls: [host.shell(`sleep ${LIFETIME_MS / 1000 + 0.2}`)] }, { lapse: true, text: 'Back.' }],
    logs: LOGS.map(cat),
    late: [cat('late.txt')],
  }
}

async function play(scene) {
  const client = await serve(scene)
  const id = await client.create()
  const prompt = (name) => client.prompt(id, `PLAY:${name}`)
  await prompt('start')
  writeFiles(scene.project, { 'AGENTS.md': 'Keep the pages small.\nName them in English.\n' })
  await prompt('edited')
  await client.deny(id, 'webfetch')
  await prompt('denied')
  await prompt('slow')
  await prompt('undone')
  const { rounds } = await scene.snapshot((run) => run.rounds.length === 5 && run.status === 'completed')
  await client.revert(id, rounds[4].id)
  await prompt('instead')
  await client.useModel(id, 'beta', 'high')
  for (const name of ['beta', 'logs', 'next', 'later']) await prompt(name)
  // 1.x prunes in the background once the outputs are two prompts old, and the oldest last.
  if (!scene.host.isV2) await scene.snapshot(({ steps }) => steps[0].tools[0].prunedAt)
  for (const name of ['trimmed', 'late']) await prompt(name)
  await client.compact(id)
  await prompt('compacted')
  await client.useAgent(id, 'plan')
  await prompt('plan')
}

/** Puts a key wherever the hosts take one. */
function plantKeys(scene) {
  const config = readJson(scene.project, 'opencode.json')
  const [headers, { mock }] = [{ authorization: `Bearer ${KEY}-header` }, config.provider]
  Object.assign(mock, { env: ['MOCK_KEY'], options: { ...mock.options, apiKey: `${KEY}-provider`, headers } })
  for (const model of Object.values(mock.models)) {
    const variants = { high: { reasoningEffort: 'high', apiKey: `${KEY}-variant` } }
    Object.assign(model, { headers, options: { apiKey: `${KEY}-model` }, variants })
  }
  config.agent = { build: { options: { token: `${KEY}-agent` } } }
  config.mcp = { off: { type: 'local', command: ['false'], enabled: false, environment: { TOKEN: `${KEY}-mcp` } } }
  writeFiles(scene.project, { 'opencode.json': JSON.stringify(config) })
  const auth = JSON.stringify({ mock: { type: 'api', key: `${KEY}-auth` } })
  writeFiles(scene.home, { '.local/share/opencode/auth.json': auth })
  scene.env.MOCK_KEY = `${KEY}-environment`
}

const pricesOf = ({ model }) => PRICES_BY_MODEL[model]
const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0)
const rebuildCost = (row) => (row.missed * (pricesOf(row).input - pricesOf(row).cache_read)) / 1e6

function assertClose(actual, expected, what) {
  assert.ok(Math.abs(actual - expected) <= 0.03 * expected, `${what}: ${actual}, but the ledger has ${expected}`)
}

for (const host of HOSTS) {
  describe(`why on ${host.name}`, () => {
    let scene, snapshot, why
    /** The model's row of each step, with the step. */
    let rows
    const stepOf = (name) => rows.find((row) => row.play === name).step
    const setupOf = ({ request }) => snapshot.requests.setups[request.setup]

    before(async () => {
      const manifest = JSON.stringify({ name: 'trimmer', type: 'module', main: 'index.js' })
      const trimmer = writeFiles(scratchFolder(), { 'package.json': manifest, 'index.js': TRIMMER })
      const config = host.isV2 ? { plugin: [root, trimmer] } : { compaction: { prune: true } }
      scene = await Scene.start(host, playsFor(host), { cache: true, config, files: FILES })
      plantKeys(scene)
      await play(scene)
      ;[snapshot] = await billedSnapshots(scene)

      const sessions = [{ sessionId: snapshot.header.sessionId, steps: snapshot.steps }, ...snapshot.subagents]
      rows = sessions.flatMap(({ sessionId, steps }) => {
        const own = scene.model.ledger.filter((row) => row.sessionId === sessionId && row.kind === 'primary')
        return steps.filter(({ kind }) => kind === 'agent').map((step, index) => ({ ...own[index], step }))
      })
      const command = Object.assign(new Command(scene.home), { cwd: scene.project })
      why = await command.json('why', snapshot.header.sessionId)
    })
    after(() => scene && endScene(scene))

    test('every step has its request: rates, limit, variant, system prompt and tools', () => {
      const { requests } = snapshot
      for (const { step, model, tools, play: name } of rows) {
        const { rates, contextLimit, systemPrompt, toolset } = setupOf(step)
        const { input, output, cache_read: cacheRead } = PRICES_BY_MODEL[model]
        assert.deepEqual([rates, contextLimit], [{ input, output, cacheRead, cacheWrite: null, tiers: [] }, 200_000])
        assert.ok(requests.systemPrompts[systemPrompt].bytes > 1000, name)
        assert.deepEqual(
          requests.toolsets[toolset].map((place) => requests.tools[place].name).toSorted(),
          tools.toSorted(),
        )
      }
      assert.deepEqual(
        ['instead', 'beta'].map((name) => setupOf(stepOf(name)).variant),
        [null, 'high'],
      )
      assert.equal(new Set(['start', 'child'].map((name) => setupOf(stepOf(name)).systemPrompt)).size, 2)
      assert.ok(setupOf(snapshot.steps.find(({ kind }) => kind === 'compaction')).rates)
    })

    test('each rewrite of the history is recorded with its kind, and no other', () => {
      assert.deepEqual(
        rows
          .filter(({ step }) => step.request.rewrite)
          .map(({ play: name, step }) => [name, step.request.rewrite.kind]),
        [
          ['instead', 'revert'],
          ['trimmed', host.isV2 ? 'edit' : 'pruning'],
          ['compacted', 'compaction'],
        ],
      )
    })

    test("the breaks found are the ledger's, each with its cause and its cost", () => {
      const broken = rows.filter(({ missed, cacheRead }) => missed >= 2000 && missed > 0.05 * (missed + cacheRead))
      assert.deepEqual(
        broken.map((row) => [row.play, row.cause]),
        BREAKS[host.name],
      )

      const found = why.findings.filter(({ kind }) => kind === 'cache-break')
      assert.deepEqual(found.flatMap(({ steps }) => steps).toSorted(), broken.map(({ step }) => step.id).toSorted())
      for (const row of broken) {
        const { cause, listCost } = found.find(({ steps }) => steps[0] === row.step.id)
        // The model sees what a change of agent did to the request, and not who asked.
        assert.ok(cause === row.cause || (cause === 'agent' && row.play === 'plan'), `${row.play}: ${cause}`)
        assertClose(listCost, rebuildCost(row), `the break at ${row.play}`)
      }
      assert.match(found.find(({ cause }) => cause === 'system-prompt').detail, /Name them in English/)
    })

    test("each result's weight and cost, the lost caches and the sum are the ledger's", () => {
      const { cost } = bill(revealed(scene))
      assert.deepEqual(
        [why.listCost, sum(why.sources, ({ listCost }) => listCost)].map((usd) => usd.toFixed(5)),
        Array(2).fill(cost.toFixed(5)),
      )
      const rebuilds = why.sources.filter(({ kind }) => kind === 'cache-rebuild')
      assertClose(
        sum(rebuilds, ({ listCost }) => listCost),
        sum(rows, rebuildCost),
        'lost caches',
      )

      const calls = rows.flatMap(({ step }) => step.tools)
      for (const file of Object.keys(FILES).filter((name) => /\.(txt|log)$/.test(name))) {
        const { callId } = calls.find(({ input }) => JSON.stringify(input).includes(file))
        const carried = rows.flatMap((row) =>
          row.results.filter((result) => result.callId === callId).map((result) => ({ ...result, ...pricesOf(row) })),
        )
        const source = why.sources.find(({ kind, target }) => kind === 'tool' && target?.includes(file))
        assertClose(source.tokens, carried[0].tokens, `the tokens of ${file}`)
        const listCost = sum(
          carried,
          (result) => (result.tokens * (result.isNew ? result.input : result.cache_read)) / 1e6,
        )
        assertClose(source.listCost, listCost, `the cost of ${file}`)
      }
    })

    test('nothing is found but the breaks and the large outputs', () => {
      const others = why.findings.filter(({ kind }) => kind !== 'cache-break')
      assert.deepEqual(
        others.map(({ kind }) => kind),
        LOGS.map(() => 'large-output'),
      )
    })

    test('no key reaches the disk', () => {
      const files = readdirSync(scene.base, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
      assert.ok(files.some(({ name }) => name === `${snapshot.header.sessionId}.log`))
      assert.ok(
        rows.every(({ authorization }) => authorization.includes(KEY)),
        'the host uses the keys',
      )
      for (const { parentPath, name } of files) assert.ok(!readText(parentPath, name).includes(KEY), name)
    })
  })
}

test('keep-alives on 2.x leave a gap, since the host reports no usage for them', async (context) => {
  const host = HOSTS.find(({ isV2 }) => isV2)
  const scene = await Scene.start(host, {}, { config: { warming: { interval: '300 millis', duration: '30 seconds' } } })
  context.after(() => scene.stop())
  const client = await serve(scene)
  await client.prompt(await client.create(), 'PLAY:hello')
  const run = await scene.snapshot(({ status, digest }) => status !== 'running' && digest.gaps.length > 0)
  assert.deepEqual(run.digest.gaps, [{ kind: 'uncounted-requests', count: 1 }])
  assert.deepEqual([run.status, run.steps.length], ['completed', 1])
})
