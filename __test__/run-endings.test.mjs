// How `run` ends when it, its command or its reader misbehaves.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, openSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { test } from 'node:test'

import { CLI, Command, startNode } from './support/command.mjs'
import { readJsonLines, scratchFolder, until, writeFiles } from './support/files.mjs'

const isWindows = process.platform === 'win32'
const needsSignals = { skip: isWindows && 'needs signals' }
const node = (source) => ['--', process.execPath, '-e', source]
const outcomes = (command) =>
  readJsonLines(command.base, 'external-runs.jsonl').map(({ error, exitCode }) => [error, exitCode])

/** In a process group of its own, as a job of a shell is. Nobody reads its output. */
function startJob(t, command, program, words) {
  const child = spawn(program, words, { cwd: command.cwd, env: command.env, detached: !isWindows })
  t.after(() => child.kill('SIGKILL'))
  return Object.assign(child, { exited: once(child, 'exit') })
}

const startRun = (t, command, ...words) => startJob(t, command, process.execPath, [CLI, 'run', ...words])
const appears = (command, name) => until(() => existsSync(join(command.cwd, name)), name)
/** A command that says that it is up, and gives up by itself should a test leave it behind. */
const WAITING = 'fs.writeFileSync("up", ""); setTimeout(() => {}, 90_000)'

test('Ctrl-C stops a shell loop around run', needsSignals, async (t) => {
  const command = new Command()
  const loop = 'for turn in 1 2; do "$@"; touch went-on; done'
  const shell = startJob(t, command, 'bash', ['-c', loop, 'bash', process.execPath, CLI, 'run', ...node(WAITING)])
  await appears(command, 'up')
  process.kill(-shell.pid, 'SIGINT')
  assert.deepEqual(await shell.exited, [null, 'SIGINT'])
  assert.deepEqual(await until(() => outcomes(command)), [['interrupted', 130]])
  assert.ok(!existsSync(join(command.cwd, 'went-on')))
})

for (const whom of isWindows ? ['run'] : ['run', 'its group']) {
  test(`killing ${whom} ends the command too`, async (t) => {
    const command = new Command()
    // A connection closes when its process dies, whether or not anyone reaps that.
    const server = createServer()
    await once(server.listen(0, '127.0.0.1'), 'listening')
    t.after(() => server.close())
    const run = startRun(t, command, ...node(`net.connect(${server.address().port}, '127.0.0.1'); console.log('up')`))
    // Output is passed on only once the command is guarded.
    const [[socket]] = await Promise.all([once(server, 'connection'), once(run.stdout, 'data')])
    t.after(() => socket.destroy())
    socket.on('error', () => {}).resume()
    process.kill(whom === 'run' ? run.pid : -run.pid, 'SIGKILL')
    await until(() => socket.destroyed)
  })
}

test('a command that ends by itself may leave a daemon in its group', needsSignals, async () => {
  const command = new Command()
  await command.text('run', '--', 'sh', '-c', '(until [ -e go ]; do sleep 0.05; done; touch alive) >/dev/null 2>&1 &')
  writeFileSync(join(command.cwd, 'go'), '')
  await appears(command, 'alive')
})

test("a daemon that holds the output open is heard, and its time is not the command's", needsSignals, async () => {
  const [command, began] = [new Command(), Date.now()]
  const daemon = 'while kill -0 $$; do sleep 0.05; done; echo late; until [ -e go ]; do sleep 0.05; done; touch gone'
  const { code, out } = await command.run('run', '--', 'sh', '-c', `(${daemon}) &`)
  const elapsed = Date.now() - began
  writeFileSync(join(command.cwd, 'go'), '')
  await appears(command, 'gone')
  const [{ durationMs }] = readJsonLines(command.base, 'external-runs.jsonl')
  assert.deepEqual([code, out], [0, 'late\n'])
  assert.ok(durationMs + 2000 <= elapsed, `${durationMs} of ${elapsed} ms`)
})

test('a stalled reader does not keep run past its timeout', async (t) => {
  const command = new Command()
  const flood = 'for (;;) for (const stream of [1, 2]) fs.writeSync(stream, Buffer.alloc(8000))'
  const run = startRun(t, command, '--total', '1', ...node(flood))
  await until(() => run.exitCode !== null)
  assert.deepEqual([run.exitCode, outcomes(command)], [124, [['timeout_total', 124]]])
})

// The command leaves a writer behind, so that the pipes fill whatever their size. `up` appears once `run` has seen it end.
const OUTPUT_LEFT = [
  '--',
  'sh',
  '-c',
  'head -c 900000 /dev/zero & (while kill -0 $$; do sleep 0.05; done; touch up) 2>&- &',
]

test('output that nobody takes is given up at the timeout, or on a signal', needsSignals, async (t) => {
  const [late, signalled] = [new Command(), new Command()]
  const runs = [startRun(t, late, '--total', '1', ...OUTPUT_LEFT), startRun(t, signalled, ...OUTPUT_LEFT)]
  await appears(signalled, 'up')
  await until(() => runs[0].exitCode !== null)
  runs[1].kill('SIGTERM')
  await until(() => runs[1].exitCode !== null || runs[1].signalCode)
  assert.deepEqual([runs[0].exitCode, await runs[1].exited], [124, [null, 'SIGTERM']])
  assert.deepEqual([late, signalled].flatMap(outcomes), [
    ['timeout_total', 124],
    ['interrupted', 143],
  ])
})

const GBK = 'b4edcef30d0a'
const USAGE = '{"type":"turn.completed","usage":{"input_tokens":70,"output_tokens":7}}'
/** Prints a line of GBK and more than a pipe holds on each stream, and then what it has used. */
const TALKATIVE = `for (const stream of [process.stderr, process.stdout])
    stream.write(Buffer.from('${GBK}'.repeat(50_000), 'hex'))
  console.log('{"type":"thread.started","thread_id":"one"}\\n${USAGE}')`

async function runTalkative(stdout, stderr) {
  const command = new Command()
  const options = { cwd: command.cwd, env: command.env, stdio: ['ignore', stdout, stderr] }
  const { code, err } = await startNode([CLI, 'run', '--provider', 'codex', ...node(TALKATIVE)], options).ended
  assert.deepEqual([code, readJsonLines(command.base, 'external-runs.jsonl')[0].tokens?.total], [0, 77])
  return err
}

test('a file gets the exact bytes of output that is not UTF-8', async () => {
  const files = ['out', 'err'].map((name) => join(scratchFolder(), name))
  await runTalkative(...files.map((file) => openSync(file, 'w')))
  for (const file of files) assert.ok(readFileSync(file, 'hex').startsWith(GBK.repeat(50_000)), file)
})

test(
  'output that cannot be written is still counted',
  { skip: process.platform !== 'linux' && 'needs /dev/full' },
  async () => {
    const full = openSync('/dev/full', 'w')
    assert.match(await runTalkative(full, 'pipe'), /some of the output of .* could not be written: No space left/)
    await runTalkative('ignore', full)
  },
)

test('a line break for a batch file is refused with the cause', { skip: !isWindows && 'needs Windows' }, async () => {
  const command = new Command()
  writeFiles(command.cwd, { 'agent.cmd': '@echo ran\r\n' })
  const program = join(command.cwd, 'agent.cmd')
  assert.match(await command.text('run', '--', program, 'one line'), /ran/)
  const { code, err } = await command.run('run', '--', program, 'two\nlines')
  assert.equal(code, 127)
  assert.match(err, /agent\.cmd is a batch file, which can't take an argument with a line break/)
})
