// ATIF trajectories, and the uncut tool texts that they share with the JSON export.

import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import plugin from '../dist/plugin.js'
import { Command } from './support/command.mjs'
import { Session, ticking } from './support/events.mjs'
import { readJson, readText, root, writeFiles } from './support/files.mjs'
import { Recording } from './support/recording.mjs'

const HARBOR = join(root, 'target/harbor')
const FIXTURES = join(root, '__test__/fixtures')
const long = (middle) => `${'before\n'.repeat(400)}${middle}\n${'之后\n'.repeat(400)}`
const trajectory = (command, ...words) => command.json('export', '-f', 'atif', ...words)
const family = (parent) => [parent, ...(parent.subagent_trajectories ?? []).flatMap(family)]

/** A round in which `parent` hands `prompt` to `child`, whose events `work` makes meanwhile. */
function* delegate(parent, child, prompt, work) {
  yield* parent.prompt('PRIVATE request')
  for (const event of parent.step({ tool: ['task', { prompt }, 'PRIVATE answer'] })) {
    const state = event.properties.part?.state
    if (state?.metadata) state.metadata.sessionId = child.id
    yield event
    if (state?.metadata && state.status === 'running') yield* [...child.create(), ...work()]
  }
  yield* parent.step({ deltas: ['PRIVATE summary'] })
  yield* parent.idle()
}

/** A root, its subagent and that one's own, in six steps. */
function recordTree() {
  const [command, clock] = [new Command(), ticking(Date.now() - 60_000)]
  const [top, child, leaf] = [['s'], ['c', 's'], ['g', 'c']].map(
    ([id, parentID]) => new Session(id, { parentID, clock }),
  )
  const tools = [
    ['write', { content: long('PRIVATE input') }, long('PRIVATE output')],
    ['read', { filePath: 'PRIVATE' }],
  ]
  const leafWork = () => leaf.round('PRIVATE errand', ...tools.map((tool) => ({ tool })))
  const childWork = () => delegate(child, leaf, 'PRIVATE errand', leafWork)
  new Recording({ dirs: command.dirs }).save(top.create(), delegate(top, child, long('PRIVATE job'), childWork))
  return command
}

function recordCalls(options, ...tools) {
  const [command, session] = [new Command(), new Session('s')]
  const steps = tools.map((tool) => ({ tool }))
  const recording = new Recording({ ...options, dirs: command.dirs })
  recording.save(session.create(), session.round('go', ...steps)).runtime.dispose()
  return [command, recording.logPath('s')]
}

test('a trajectory holds its subagents, their prompts, the whole bill and the tags', async () => {
  const command = recordTree()
  await command.text('label', 's', '--tag', 'score=0.9')
  const [top, child, leaf] = family(await trajectory(command, '--with-text'))
  const told = ({ steps }) => steps.map((step) => `${step.step_id} ${step.source}`)
  for (const each of [top, child, leaf]) assert.deepEqual(told(each), ['1 user', '2 agent', '3 agent'])
  assert.deepEqual(
    [top, child, leaf].map(({ trajectory_id, steps }) => [trajectory_id, steps[0].message]),
    [
      ['s', 'PRIVATE request'],
      ['c', long('PRIVATE job')],
      ['g', 'PRIVATE errand'],
    ],
  )
  assert.deepEqual(
    [top, child].map(({ steps }) => steps[1].observation.results[0].subagent_trajectory_ref[0].trajectory_id),
    ['c', 'g'],
  )
  const [wrote, failed] = leaf.steps.slice(1).map((step) => step.observation.results[0])
  assert.deepEqual(
    [leaf.steps[1].tool_calls[0].arguments, wrote.content, failed.content, failed.extra.status],
    [{ content: long('PRIVATE input') }, long('PRIVATE output'), 'cannot {"filePath":"PRIVATE"}', 'error'],
  )
  assert.deepEqual(top.steps[1].metrics, {
    prompt_tokens: 120,
    completion_tokens: 15,
    cached_tokens: 20,
    cost_usd: 0.25,
    extra: { cache_write_tokens: 0, reasoning_tokens: 5, list_cost_usd: 0.25, list_cost_is_estimate: false },
  })
  assert.deepEqual(
    [top, child, leaf].map(({ final_metrics: sum }) => [
      sum.total_prompt_tokens,
      sum.total_cost_usd,
      sum.extra.list_cost_usd,
    ]),
    [6, 4, 2].map((steps) => [steps * 120, steps * 0.25, steps * 0.25]),
  )
  assert.deepEqual([top.extra.tags, top.extra.still_cut], [{ score: '0.9' }, 0])
})

test('without --with-text a trajectory keeps its shape, and neither format has text', async () => {
  const command = recordTree()
  const shape = (top) => family(top).map(({ steps }) => steps.map((step) => [step.source, step.metrics]))
  const [bare, json] = [await trajectory(command), await command.json('export')]
  assert.deepEqual(shape(bare), shape(await trajectory(command, '--with-text')))
  assert.doesNotMatch(JSON.stringify([bare, json]), /PRIVATE|之后/)
  assert.match(bare.notes, /without text/)
  assert.equal(json.uncut, undefined)
})

test('a system prompt is told where it begins and where it changes', async () => {
  const [command, session] = [new Command(), new Session('s')]
  const hooks = await plugin.server({ directory: command.home }, { dirs: command.dirs })
  const send = (events) => events.forEach((event) => hooks.event({ event }))
  const request = { sessionID: 's', agent: 'build', model: { providerID: 'mock', id: 'alpha' } }
  for (const system of ['Be brief', 'Be brief', 'Be bold']) {
    const [prompt, [opening, ...rest]] = [session.prompt('go'), session.step()]
    send([...prompt, opening])
    await hooks['experimental.chat.system.transform'](request, { system: [system] })
    await hooks['chat.params']({ ...request, message: { variant: 'high' } })
    send([...rest, ...session.idle()])
  }
  await hooks.dispose()
  const told = async (...flags) =>
    (await trajectory(command, ...flags)).steps.map((step) => step.reasoning_effort ?? step.message).join()
  assert.equal(await told('--with-text'), 'Be brief,go,high,go,high,Be bold,go,high')
  assert.equal(await told(), ',,high,,high,,,high')
})

test('a subagent that reported nothing costs an unknown amount, not 0', async () => {
  const command = recordTree()
  const run = { ...readJson(command.dirs.metricsDir, 's.json'), state: null }
  const unknown = { tokens: null, cost: null }
  Object.assign(run.subagents[1], { ...unknown, treeUsage: unknown, steps: [] })
  writeFiles(command.home, { 'run.json': JSON.stringify(run) })
  assert.deepEqual(family(await trajectory(command, 'run.json'))[2].final_metrics, { total_steps: 1, extra: {} })
})

test('a step that the host priced at 0 has a list cost, and no bill', async () => {
  const [command, session] = [new Command(), new Session('s')]
  new Recording({ dirs: command.dirs }).save(session.round('go', { cost: 0, model: 'claude-sonnet-4-5' }))
  const { steps, final_metrics: sum } = await trajectory(command)
  assert.deepEqual(
    [steps[1].metrics.cost_usd, sum.total_cost_usd, sum.extra.list_cost_usd, sum.extra.list_cost_is_estimate],
    [undefined, undefined, 0.000531, true],
  )
})

for (const redact of [false, true]) {
  test(`uncut texts are masked and give no digest away, ${redact ? 'with' : 'without'} redact`, async () => {
    const [secret, masked] = [long('password=LEAKED /home/LEAKED/a'), long('password=[masked] ~/a')]
    const tools = [
      ['write', { content: secret }, secret],
      ['read', {}, 'short'],
      ['read', {}, long('plain')],
    ]
    const [command] = recordCalls({ redact }, ...tools)
    const [stored, exported] = [
      readJson(command.dirs.metricsDir, 's.json'),
      await command.json('export', '--with-text'),
    ]
    const ids = (index) => ({
      sessionId: 's',
      stepId: stored.steps[index].id,
      callId: stored.steps[index].tools[0].callId,
    })
    assert.deepEqual(exported.uncut, {
      stillCut: 0,
      cause: null,
      note: null,
      calls: [
        { ...ids(0), input: { content: masked }, output: masked, stillCut: [] },
        { ...ids(2), output: long('plain'), stillCut: [] },
      ],
    })
    assert.deepEqual(exported.steps.slice(1), stored.steps.slice(1))
    const text = JSON.stringify([exported, await trajectory(command, '--with-text')])
    const { inputDigest, resultDigest } = stored.steps[0].tools[0]
    assert.doesNotMatch(text, new RegExp(`LEAKED|${inputDigest}|${resultDigest}`))
  })
}

test('texts too many to wait in memory come out whole and in their places', async () => {
  const outputs = ['a', 'b', 'c'].map((letter) => `${letter} `.repeat(800_000))
  const [command] = recordCalls({}, ...outputs.map((output) => ['read', {}, output]))
  const { calls } = (await command.json('export', '--with-text')).uncut
  assert.deepEqual(
    calls.map(({ output }, index) => output === outputs[index]),
    [true, true, true],
  )
})

const LOSSES = [
  ['was pruned', 'log-gone', [true, true], (log) => rmSync(log)],
  ['was never written', 'not-logged', [true, true], () => {}, { eventLogging: false }],
  ['lost its end', 'log-incomplete', [false, true], (log) => writeFileSync(log, readText(log).split('SECOND')[0])],
  ['lost its start', 'log-incomplete', [true, false], (log) => writeFileSync(log, readText(log).split('FIRST').at(-1))],
  [
    'has another text',
    'log-incomplete',
    [true, false],
    (log) => writeFileSync(log, readText(log).replaceAll('FIRST', 'OTHER')),
  ],
]
for (const [story, cause, areCut, harm, options] of LOSSES) {
  test(`where the log ${story}, both formats say which texts are still cut`, async () => {
    const [command, log] = recordCalls(options, ['read', {}, long('FIRST')], ['read', {}, long('SECOND')])
    harm(log)
    const [{ uncut }, top] = [await command.json('export', '--with-text'), await trajectory(command, '--with-text')]
    const results = top.steps.slice(1).map((step) => step.observation.results[0])
    for (const found of [
      uncut.calls.map((call) => call.stillCut.includes('output')),
      uncut.calls.map((call) => !('output' in call)),
      results.map((result) => result.extra.is_cut === true),
      results.map((result) => result.content.includes('bytes cut')),
    ])
      assert.deepEqual(found, areCut)
    assert.deepEqual([uncut.cause, top.extra.cut_cause, uncut.stillCut], [cause, cause, areCut.filter(Boolean).length])
    assert.ok(top.notes.endsWith(uncut.note))
  })
}

test('a text that was too large for the log is not called whole', async () => {
  const [command] = recordCalls({}, ['read', {}, 'x '.repeat(9 << 20)])
  const [{ output, stillCut }] = (await command.json('export', '--with-text')).uncut.calls
  assert.deepEqual([output.length > 100_000, stillCut], [true, ['output']])
})

test('an import says that it has no log', async () => {
  const command = new Command()
  const [timestamp, call_id] = [new Date().toISOString(), 'call']
  const records = [
    ['session_meta', { id: 'thread', cwd: '/app' }],
    ['event_msg', { type: 'user_message', message: 'go' }],
    ['response_item', { type: 'function_call', name: 'look', call_id, arguments: '{}' }],
    ['response_item', { type: 'function_call_output', call_id, output: long('middle') }],
  ]
  const lines = records.map(([type, payload]) => `${JSON.stringify({ timestamp, type, payload })}\n`)
  writeFiles(command.home, { 'rollout.jsonl': lines.join('') })
  await command.text('import', 'rollout.jsonl')
  const { extra, notes, agent } = await trajectory(command, '--with-text')
  assert.deepEqual([agent.name, extra.still_cut, extra.cut_cause], ['codex', 1, 'imported'])
  assert.match(notes, /an imported session has no event log/)
})

const VALIDATE = `
import json, sys
from harbor.utils.trajectory_validator import TrajectoryValidator
validator = TrajectoryValidator()
print(json.dumps({path: validator.get_errors() for path in sys.argv[1:] if not validator.validate(path)}))`

test(
  "Harbor's validator accepts recorded, imported and odd runs, with text and without",
  { skip: !existsSync(HARBOR) && "Harbor's validator is not in target/harbor, where .ci/run installs it" },
  async () => {
    const command = recordTree()
    const odd = { ...readJson(command.dirs.metricsDir, 's.json'), state: null, rounds: [] }
    odd.header.sessionId = 'odd'
    odd.steps[0].startTime = 2 ** 52
    odd.steps[0].tools[0].input = 'free text'
    odd.subagents[1].steps = []
    odd.subagents.push({ ...odd.subagents[1], sessionId: 'lost', parentId: 'lost' })
    writeFiles(command.home, { 'odd.json': JSON.stringify(odd) })
    await command.text(
      'import',
      ...readdirSync(join(FIXTURES, 'agents')).map((scene) => join(FIXTURES, 'agents', scene, 'sessions')),
    )
    const released = readdirSync(join(FIXTURES, 'format-1/metrics')).map((name) =>
      join(FIXTURES, 'format-1/metrics', name),
    )
    for (const runs of [['--all'], ['odd.json', ...released]]) {
      await command.text('export', ...runs, '-f', 'atif', '-o', 'out/bare/')
      await command.text('export', ...runs, '-f', 'atif', '-o', 'out/text/', '--with-text')
    }
    const cwd = join(command.home, 'out')
    const files = ['bare', 'text'].flatMap((folder) => readdirSync(join(cwd, folder)).map((name) => join(folder, name)))
    const agents = new Set(files.map((file) => readJson(cwd, file).agent.name))
    assert.deepEqual([...agents].toSorted(), ['claude', 'codex', 'opencode', 'pi'])
    assert.equal(family(readJson(cwd, 'text/odd.atif.json')).length, 4)

    // The validator must be able to refuse, and in a subagent too.
    const broken = readJson(cwd, 'text/s.atif.json')
    family(broken).at(-1).steps.shift()
    writeFiles(cwd, { 'broken.json': JSON.stringify(broken) })
    const env = { ...process.env, PYTHONPATH: HARBOR }
    const { stdout, stderr, status } = spawnSync('python3', ['-c', VALIDATE, ...files, 'broken.json'], { cwd, env })
    assert.equal(status, 0, String(stderr))
    assert.deepEqual(Object.keys(JSON.parse(stdout)), ['broken.json'], String(stdout))
  },
)
