// What report and export write gets passed around: no text unless asked, no secrets or home folders ever.

import assert from 'node:assert/strict'
import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { readJson, readText, root } from './support/files.mjs'
import { Recording } from './support/recording.mjs'

const OUTPUTS = [
  ['report', '-o', '-'],
  ...['json', 'markdown', 'otlp', 'atif'].map((format) => ['export', '-f', format]),
  ...['sessions', 'steps', 'tools', 'spend', 'errors'].map((table) => ['export', '-f', 'csv', '--table', table]),
]
const schema = readJson(root, 'schema/snapshot.schema.json')

/** A value of the schema's shape in which every list has an item, and every string and free key is `plant(its path)`. */
function fill(shape, plant, path = '') {
  const inner = shape.allOf?.[0] ?? shape.anyOf?.[0] ?? schema.definitions[shape.$ref?.split('/').at(-1)]
  if (inner) return fill(inner, plant, path)
  const type = [shape.type].flat()[0]
  if (shape.enum || shape.const) return shape.const ?? shape.enum[1]
  if (shape.properties)
    return Object.fromEntries(
      Object.entries(shape.properties).map(([key, member]) => [key, fill(member, plant, `${path}.${key}`)]),
    )
  if (type === 'object') return { [plant(`${path}.KEY`)]: fill(shape.additionalProperties, plant, path) }
  const variants = schema.definitions[shape.items?.$ref?.split('/').at(-1)]?.oneOf
  if (variants) return variants.map((variant) => fill(variant, plant, path))
  if (type === 'array') return Array.from({ length: shape.minItems ?? 1 }, () => fill(shape.items, plant, path))
  return { integer: 1, number: 1, boolean: true }[type] ?? plant(path)
}

function plantEverywhere(plant) {
  const command = new Command()
  const snapshot = fill(schema, (path) => plant(path, command.home))
  Object.assign(snapshot.header, { titleFromPrompt: false, formatVersion: 3 })
  snapshot.builds[0].result = 'failed'
  snapshot.header.batches.push({ batch: snapshot.header.batch, since: 2 })
  writeFileSync(join(command.home, 'planted.json'), JSON.stringify(snapshot))
  return command
}

function record(details, prompt, ...steps) {
  const [command, session] = [new Command(), new Session('s', details)]
  new Recording({ dirs: command.dirs }).save(session.create(), session.round(prompt, ...steps))
  return command
}

/**
 * Every string of the schema that is shared without --with-text. A new one is either a name or an id, and belongs
 * here, or it is text, and `share/figures.rs` must remove it. A subagent's steps count as `steps`.
 */
const NAMES = {
  header:
    'sessionId title directory agent model agents.KEY models.KEY switches.from switches.to batch batches.batch job tags tags.KEY ' +
    'source hostVersion pluginVersion forkedFrom',
  activity: 'sessionId agent',
  totals: 'tools.KEY',
  digest:
    'lastBuild.tool diedDoing.sessionId diedDoing.agent decidingBuild.tool decidingBuild.firstError.code ' +
    'decidingBuild.firstError.rule loop.calls.tool spend.model latestFinding.kind latestFinding.cause ' +
    'quota.sessionId quota.provider stopped.model',
  rounds: 'id agent model',
  steps: 'id agent model finish tools.callId tools.tool tools.subagentId',
  subagents: 'sessionId parentId agent model title tools.KEY treeTools.KEY',
  permissions: 'id sessionId type tool callId',
  questions: 'id sessionId',
  droid2hmosCalls: 'sessionId callId',
  failures: 'sessionId stepId tool',
  quotaHits: 'sessionId provider',
  builds: 'tool alsoPassed testsPassed sessionId callId errorCodes.KEY moduleMs.KEY errors.code errors.rule',
  fixCycles: 'tool errorCodes.KEY',
  codeStats: 'roots.path hvigor.errorCodes.KEY hvigor.moduleMs.KEY',
  externalRuns: 'runId provider callId sessionRef',
  diagnostics: 'unknownEvents.KEY warnings notices.sessionId notices.origin notices.path notices.problem notices.text',
  requests: 'setups.model setups.variant setups.ratesFrom tools.name',
}

test('without --with-text, only the strings listed as names get out', async () => {
  const command = plantEverywhere((path) => `PLANTED${path.replace('.subagents.steps', '.steps')}!`)
  const names = Object.entries(NAMES).flatMap(([member, paths]) => paths.split(' ').map((path) => `${member}.${path}`))
  const shared = async (...words) => {
    const found = (await command.text(...words, 'planted.json')).matchAll(/PLANTED\.([\w.]+)!/g)
    return [...new Set([...found].map(([, path]) => path))].toSorted()
  }
  // The digest is worked out anew from the other members, so it may show their marks instead of its own.
  const exported = await shared('export')
  assert.deepEqual(
    names.filter((name) => !exported.includes(name) && !name.startsWith('digest.')),
    [],
  )
  for (const words of OUTPUTS) {
    const paths = await shared(...words)
    assert.ok(paths.length > 0)
    assert.deepEqual(
      paths.filter((path) => !names.includes(path)),
      words.includes('csv') ? ['header.machine'] : [],
      words.join(' '),
    )
  }
  assert.ok((await shared('export', '--with-text')).includes('steps.tools.input'))
})

test("a folder named after a path doesn't tell the user's name", async () => {
  const folders = [
    '.claude/projects/-home-li-LEAKED-app',
    '.claude/projects/-Users-LEAKED-app',
    '.claude\\projects\\C--Users-LEAKED-app',
    '.claude/projects/-mnt-c-Users-LEAKED-app',
    '.pi/agent/sessions/--home-LEAKED-app--',
    '.cursor/projects/home-LEAKED-app',
  ]
  const harmless = 'src/home-page/a.ets --home-dir'
  const command = plantEverywhere(
    (_, home) =>
      [...folders, home.replaceAll(/\W/g, '-')].map((folder) => `${home}/${folder}/7.jsonl`).join(' ') + ` ${harmless}`,
  )
  const { sessionRef } = (await command.json('export', 'planted.json')).externalRuns[0]
  assert.equal(
    sessionRef,
    '~/.claude/projects/~/7.jsonl ~/.claude/projects/~/7.jsonl ~/.claude\\projects\\~/7.jsonl ' +
      `~/.claude/projects/~/7.jsonl ~/.pi/agent/sessions/~/7.jsonl ~/.cursor/projects/~/7.jsonl ~/~/7.jsonl ${harmless}`,
  )
})

test('a status keeps only its known words, and digests tell only equal from different', async () => {
  const statuses = ['failed', 'timed_out', 'Failed: cannot open Payroll.ets', 'Payroll', 'failed']
  const steps = statuses.map((status) => ({
    tool: ['droid2hmos_run', {}, JSON.stringify({ status, retry: { kind: 'fix-source Payroll' } })],
  }))
  const exported = await record({}, 'go', ...steps).json('export')
  assert.deepEqual(
    exported.droid2hmosCalls.map(({ status, retry }) => `${status} ${retry.kind}`),
    ['failed', 'timed_out', 'Failed', 'other', 'failed'].map((status) => `${status} fix-source`),
  )
  const digests = exported.steps.map((step) => Number.parseInt(step.tools[0].resultDigest, 16))
  assert.deepEqual(
    digests.map((digest) => digest - digests[0]),
    [0, 1, 2, 3, 0],
  )
})

test('with text, only the digests of masked texts are replaced', async () => {
  const command = record({}, 'go', ...['plain', 'password=a'].map((output) => ({ tool: ['read', {}, output] })))
  const digests = ({ steps }) => steps.map((step) => step.tools[0].resultDigest)
  const [plain, secret] = digests(readJson(command.dirs.metricsDir, 's.json'))
  const shared = digests(await command.json('export', '--with-text'))
  assert.deepEqual([shared[0], shared[1] === secret], [plain, false])
})

test('a secret or a home folder in any field never gets out', async () => {
  const command = plantEverywhere(
    (_, home) => `sk-ant-LEAKED0123456789abcdef keyPassword: "LEAKED" ${home}/a /Users/LEAKED/b C:\\Users\\LEAKED\\c`,
  )
  for (const words of OUTPUTS) {
    for (const flags of [[], ['--with-text']]) {
      const text = await command.text(...words, 'planted.json', ...flags)
      assert.ok(
        !text.includes('LEAKED') && !text.includes(command.home) && text.includes('~/a ~/b'),
        [...words, ...flags].join(' '),
      )
    }
  }
})

test('common secrets are masked, and their neighbours are not', async () => {
  const secrets = [
    'ghp_LEAKED0123456789abcdef',
    'AKIALEAKED0123456789',
    'eyJLEAKED0123.eyJLEAKED.LEAKED',
    'Authorization: Bearer LEAKED0123',
    'https://me:LEAKED@example.test/x',
    'export OPENAI_API_KEY=LEAKED',
    '"storePassword": "LEAKED two"',
    String.raw`{\"keyPassword\":\"LEAKED\"}`,
    "keyPassword 'LEAKED'",
    'hap-sign-tool -keyPwd LEAKED -keystorePwd LEAKED',
    '<password>LEAKED</password>',
    'login --token LEAKED',
    'const apiKey: string = "LEAKED"',
    '\x1b[32mkeyPassword\x1b[0m: LEAKED',
    'apksigner --ks-pass pass:LEAKED',
    '<string name="api_key">LEAKED</string>',
    '<meta-data android:name="x.API_KEY" android:value="LEAKED"/>',
    String.raw`buildConfigField "String", "API_KEY", "\"LEAKED\""`,
    '{"name":"keyPassword","value":"LEAKED"}',
    'keyPassword = env("K") ?: "LEAKED"',
    '**keyPassword**: `LEAKED`',
    'https://LEAKED0123456789abc@example.test',
    'curl -u me:LEAKED',
    'DB_PASS=LEAKED SECRET_KEY_BASE=LEAKED',
    'Cookie: a=b; id=LEAKED',
    '迁移/Users/LEAKED/app，路径是C:\\Users\\LEAKED\\app -I/home/LEAKED/inc',
    '-----BEGIN EC PRIVATE KEY-----\nLEAKED\n-----END EC PRIVATE KEY-----',
    'C:\\Users\\Li LEAKED\\app',
  ]
  const harmless = 'max_tokens: 4096, a task-runner-configuration-file, the password field, src/home/page.ets'
  const command = record({}, harmless, {
    deltas: [secrets.join('\n')],
    tool: ['write', { config: { keyPassword: 'LEAKED' } }, 'ok'],
  })
  const exported = await command.json('export', '--with-text')
  assert.doesNotMatch(JSON.stringify(exported), /LEAKED/)
  assert.deepEqual(
    [exported.rounds[0].userMessage, exported.state, exported.steps[0].text.split('\n').length],
    [harmless, null, secrets.length],
  )
})

test('recorded text is no formula, no markup and no front matter', async () => {
  const title = '=1+1\n---\nstatus: "x" <img src=x> [[link]] | `'
  const command = record({ title }, '```\n<b>', { deltas: ['@SUM(A1)'] })
  assert.match(await command.text('export', '-f', 'csv'), /,"'=1\+1\n---\nstatus: ""x""/)
  assert.match(await command.text('export', '-f', 'csv', '--table', 'steps', '--with-text'), /,'@SUM\(A1\),/)
  const [, properties, body, ...rest] = (await command.text('export', '-f', 'markdown', '--with-text')).split(/^---\n/m)
  const values = Object.fromEntries(
    properties
      .trim()
      .split('\n')
      .map((line) => [line.split(':')[0], JSON.parse(line.slice(line.indexOf(':') + 1))]),
  )
  assert.deepEqual(
    [values.title, values.status, values.cost_usd, rest],
    [title.replaceAll('\n', ' '), 'completed', 0.25, []],
  )
  assert.match(body, /````text\n```\n<b>\n````/)
  assert.doesNotMatch(body, /<img|\[\[/)
})

test('several sessions make an array or a folder of notes, and no export replaces a snapshot', async () => {
  const command = record({}, 'kept')
  new Recording({ dirs: command.dirs }).save(new Session('t').round('go'))
  assert.equal((await command.json('export', '--all')).length, 2)
  for (const id of ['s', 't']) await command.text('export', id, '-o', 'again.json')
  await command.text('export', '--all', '-f', 'markdown', '-o', 'vault/')
  assert.deepEqual(readdirSync(join(command.home, 'vault')).toSorted(), ['s.md', 't.md'])
  for (const place of [command.dirs.metricsDir, join(command.dirs.metricsDir, 's.json')])
    assert.equal((await command.run('export', 's', '-o', place)).code, 2)
  assert.equal((await command.run('report', 't', '-o', join(command.dirs.eventsDir, 's.log'))).code, 2)
  for (const path of ['metrics/s.json', 'events/s.log']) assert.match(readText(command.base, path), /kept/)
})
