// `run`, `import` and `attach`, with stand-ins for what they follow.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { appendFileSync, statSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { readJson, readJsonLines, root, scratchFolder, until, writeFiles } from './support/files.mjs'
import { Recording } from './support/recording.mjs'
import { codexHeader, codexTokens, codexTurn } from './support/transcripts.mjs'

const node = (source) => ['--', process.execPath, '-e', source]
const codex = (...words) => [
  '--provider',
  'codex',
  '--',
  process.execPath,
  join(root, '__test__/support/codex.mjs'),
  'exec',
  ...words,
]
const journal = (command) => readJsonLines(command.base, 'external-runs.jsonl')
const needsSignals = { skip: process.platform === 'win32' && 'needs signals' }
const needsSpawnErrors = { skip: 'UNDER_QEMU' in process.env && "qemu's posix_spawn reports no missing program" }
const outcomes = (command) => journal(command).map(({ error, exitCode, tokens }) => [error, exitCode, tokens?.total])

function isAlive(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

test('run journals the session that a command produced, and what a resumed one added', async () => {
  const command = new Command()
  assert.equal(await command.text('run', '--seat', 'reviewer', ...codex('thread-1', '1000')), 'Reviewed.\n')
  await command.text('run', ...codex('thread-1', '50', '--json'))
  const [first, second] = journal(command)
  assert.deepEqual(
    [first.kind, first.provider, first.seat, first.error, first.exitCode],
    ['subagent-attribution', 'codex', 'reviewer', 'none', 0],
  )
  assert.deepEqual(
    [first.sessionStatus, first.tokens, second.sessionStatus, second.tokens],
    ['attributed-single-artifact', codexTokens(1000), 'attributed-stream-json', codexTokens(50)],
  )
  assert.match(first.sessionRef, /rollout-thread-1\.jsonl$/)
  assert.notEqual(first.runId, second.runId)
})

test('run groups a family, passes over other directories, and says ambiguous rather than guess', async () => {
  const command = new Command()
  const attribute = async (...headers) => {
    const folder = scratchFolder()
    const files = headers.map((header, index) => [
      join(folder, `${index}.jsonl`),
      header + codexTurn(100, { timestamp: 'NOW' }),
    ])
    await command.text(
      'run',
      '--provider',
      'codex',
      '--root',
      folder,
      ...node(
        `for (const [path, text] of ${JSON.stringify(files)}) fs.writeFileSync(path, text.replaceAll('NOW', new Date().toISOString()))`,
      ),
    )
    const { sessionStatus, tokens } = journal(command).at(-1)
    return [sessionStatus, tokens?.input]
  }
  const [here, elsewhere] = [codexHeader('a', command.cwd), codexHeader('b', scratchFolder())]
  assert.deepEqual(await attribute(here, codexHeader('c', command.cwd, { parent_thread_id: 'a' })), [
    'attributed-correlated-artifacts',
    200,
  ])
  assert.deepEqual(await attribute(here, elsewhere), ['attributed-single-artifact', 100])
  assert.deepEqual(await attribute(here, codexHeader('d', command.cwd)), ['ambiguous-concurrent-artifacts', undefined])
  assert.deepEqual(await attribute(elsewhere), ['not-observed', undefined])
})

test("run passes input, output and the exit code through, and takes cursor-agent's tokens from its output", async () => {
  const command = new Command()
  const line = JSON.stringify({
    type: 'result',
    session_id: 'chat-12345',
    usage: { inputTokens: 5, outputTokens: 2, cacheReadTokens: 30 },
  })
  const child = command.start(
    'run',
    '--provider',
    'cursor-agent',
    ...node('process.stdin.pipe(process.stdout); console.error("aside"); process.exitCode = 7'),
  )
  child.stdin.end(line)
  assert.deepEqual(await child.ended, { code: 7, out: line, err: 'aside\n' })
  assert.deepEqual(outcomes(command), [['provider-error', 7, 37]])
})

test('run journals a command that cannot start', needsSpawnErrors, async () => {
  const command = new Command()
  assert.equal((await command.run('run', '--', 'no-such-program')).code, 127)
  assert.deepEqual(outcomes(command), [['provider-start-failed', 127, undefined]])
})

for (const [flag, error, output] of [
  ['--first-event', 'timeout_first_event', ''],
  ['--idle', 'timeout_idle', 'console.log(1)'],
  ['--total', 'timeout_total', 'setInterval(console.log, 20, 1)'],
]) {
  test(`run ${flag} ends the whole process tree`, async () => {
    const command = new Command()
    const source = `
      const child = child_process.spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)'], { detached: true, stdio: 'inherit' })
      fs.writeFileSync('pid', String(child.pid))
      ${output}`
    const others = flag === '--total' ? ['--idle', '30', '--first-event', '30'] : []
    assert.equal((await command.run('run', flag, '3', ...others, ...node(source))).code, 124)
    assert.equal(journal(command)[0].error, error)
    await until(() => !isAlive(readJson(command.cwd, 'pid')))
  })
}

test('run passes a signal on, and journals the end', needsSignals, async () => {
  const command = new Command()
  const child = command.start(
    'run',
    ...node('process.on("SIGTERM", () => process.exit(42)); console.log("up"); setInterval(() => {}, 1000)'),
  )
  await until(() => child.out)
  child.kill('SIGTERM')
  assert.deepEqual([(await child.ended).code, journal(command)[0].error], [42, 'interrupted'])
})

test('the plugin attributes a listed tool whose process finished before it heard of the call', async () => {
  const [folder, session] = [scratchFolder(), new Session('s')]
  const step = session.step({ tool: ['ask_reviewer', {}, 'fine'] })
  const events = [...session.prompt('go'), ...Array.from({ length: 7 }, () => step.next().value)]
  writeFiles(folder, { 'rollout.jsonl': codexHeader('t', session.directory) + codexTurn(9) })
  events.push(...step, ...session.idle())
  const recording = new Recording({ externalAgents: { tools: ['ask_reviewer'], roots: [folder] } }).send(events)
  const { externalRuns } = await recording.saved('s', (run) => run.externalRuns.length > 0)
  assert.deepEqual(
    externalRuns.map(({ sessionRef, tokens }) => [sessionRef, tokens]),
    [[join(folder, 'rollout.jsonl'), codexTokens(9)]],
  )
  assert.deepEqual(new Recording({ externalAgents: false }).save(events).read('s').externalRuns, [])
})

test('import is repeatable, follows a growing file, and goes on past a file of no known format', async () => {
  const command = new Command()
  writeFiles(command.home, { 'in/a.jsonl': codexHeader('thread', '/w/app') + codexTurn(100), 'notes.txt': 'words' })
  const { code, out, err } = await command.run('import', 'notes.txt', 'in', '--batch', 'old')
  assert.deepEqual([code, out.split('\n')[0]], [1, 'imported thread: codex, 1 step, 530 tokens'])
  assert.match(err, /notes\.txt: no known format.*codex, pi, antigravity, claude, gz-ia, opencode/)
  const written = () => statSync(join(command.dirs.metricsDir, 'thread.json')).mtimeMs
  const before = written()
  assert.deepEqual([(await command.text('import', 'in')).split(' ')[0], written()], ['unchanged', before])
  appendFileSync(join(command.home, 'in/a.jsonl'), codexTurn(1, { before: 100, turns: 1 }))
  await command.text('import', 'in/a.jsonl')
  assert.deepEqual(
    (await command.json('list')).map(({ tokens, batch, source }) => [tokens.input, batch, source]),
    [[101, 'old', 'codex']],
  )
  assert.equal((await command.json('search', 'private'))[0].sessionId, 'thread')
  assert.equal((await command.run('import', 'in', '--format', 'pi')).code, 2)
})

test('attach reconnects, notes the gap, and flushes on Ctrl-C', needsSignals, async (t) => {
  const [command, session] = [new Command(), new Session('s')]
  const connections = [
    [...session.create(), ...session.prompt('go'), ...session.step()],
    [...session.step(), ...session.step({ deltas: ['open'], isOpen: true }), ...new Session('last').round('go')],
  ]
  const server = createServer((request, response) => {
    if (request.url !== '/global/event') return response.writeHead(404).end('{}')
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    for (const payload of connections.shift())
      response.write(`data: ${JSON.stringify({ payload })}\n\ndata: not JSON\n\n`)
    return connections.length > 0 && response.end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  const child = command.start('attach', `http://127.0.0.1:${server.address().port}`)
  t.after(() => child.kill('SIGKILL'))
  await until(
    () => readJson(command.dirs.metricsDir, 'last.json'),
    'the session that follows the open step',
    () => child.err,
  )
  child.kill('SIGINT')

  assert.equal((await child.ended).code, 0)
  const { totals, steps, diagnostics } = readJson(command.dirs.metricsDir, 's.json')
  assert.deepEqual(
    [totals.cost, steps[2].text, diagnostics.warnings.map((warning) => /has a gap/.test(warning))],
    [0.5, 'open', [true]],
  )
})

test('a subagent imported before or after its parent counts once, and a part never replaces the whole', async () => {
  const command = new Command()
  writeFiles(command.home, {
    'parent.jsonl': codexHeader('parent', '/w') + codexTurn(100),
    'child.jsonl': codexHeader('child', '/w', { parent_thread_id: 'parent' }) + codexTurn(20),
  })
  for (const paths of [['child.jsonl'], ['parent.jsonl', 'child.jsonl'], ['parent.jsonl'], ['child.jsonl']])
    await command.text('import', ...paths)
  assert.deepEqual(
    (await command.json('list')).map(({ sessionId, tokens }) => [sessionId, tokens.input]),
    [['parent', 120]],
  )
})

test('run charges every session that a command names, and takes no code in an answer for a name', async () => {
  const command = new Command()
  const [, , , ...agent] = codex()
  const start = (...words) =>
    `child_process.execFileSync(process.execPath, ${JSON.stringify([...agent.slice(1), ...words])}, { stdio: 'inherit' });`
  await command.text(
    'run',
    '--provider',
    'codex',
    ...node(start('thread-1', '5', '--json') + start('thread-2', '60', '--json')),
  )
  await command.text(
    'run',
    '--provider',
    'codex',
    ...node(`${start('thread-3', '700')} console.log('const sessionId = request.id')`),
  )
  assert.deepEqual(
    journal(command).map(({ tokens }) => tokens.input),
    [65, 700],
  )
})
