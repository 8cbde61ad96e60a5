// What `import` does across files and over time.

import assert from 'node:assert/strict'
import { appendFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { jsonLines, readJson, writeFiles } from './support/files.mjs'
import { codexHeader, codexTurn } from './support/transcripts.mjs'

/** The turn numbered `n` of a Claude Code session, which costs `n` input tokens. */
function claudeTurn(sessionId, n) {
  const line = (type, second, message) => ({
    type,
    sessionId,
    uuid: type + n,
    timestamp: `2020-01-01T10:0${n}:0${second}Z`,
    message,
  })
  const usage = { input_tokens: n, output_tokens: 0 }
  return jsonLines([
    line('user', 0, { content: `PRIVATE task ${n}` }),
    line('assistant', 5, { id: `m${n}`, content: [], stop_reason: 'end_turn', usage }),
  ])
}

const inputs = async (command) =>
  Object.fromEntries((await command.json('list')).map(({ sessionId, tokens }) => [sessionId, tokens.input]))

test('a fork that names no origin is corrected once that is beside it, and stays so when it is deleted', async () => {
  const command = new Command()
  writeFiles(command.home, { 'in/fork.jsonl': claudeTurn('fork', 1) + claudeTurn('fork', 2) })
  await command.text('import', 'in')
  writeFiles(command.home, { 'in/origin.jsonl': claudeTurn('origin', 1) })
  await command.text('import', 'in/fork.jsonl')
  assert.deepEqual(await inputs(command), { fork: 2 })

  await command.text('import', 'in/origin.jsonl')
  rmSync(join(command.home, 'in/origin.jsonl'))
  appendFileSync(join(command.home, 'in/fork.jsonl'), claudeTurn('fork', 4))
  await command.text('import', 'in')
  assert.deepEqual(await inputs(command), { origin: 1, fork: 6 })
})

test('an earlier import that counted too many steps is replaced', async () => {
  const command = new Command()
  writeFiles(command.home, { 'a.jsonl': claudeTurn('s', 1) })
  await command.text('import', 'a.jsonl')
  const path = join(command.dirs.metricsDir, 's.json')
  const earlier = readJson(path)
  writeFileSync(path, JSON.stringify({ ...earlier, totals: { ...earlier.totals, steps: 2 } }))
  assert.match(await command.text('import', 'a.jsonl'), /^imported s: claude, 1 step/)
})

test("one Codex file brings in its thread's descendants, and no other thread", async () => {
  const command = new Command()
  writeFiles(join(command.home, 'sessions/2026/01'), {
    '01/root.jsonl': codexHeader('root', '/w') + codexTurn(1),
    '02/a.jsonl': codexHeader('grandchild', '/w', { parent_thread_id: 'child' }) + codexTurn(20),
    '02/b.jsonl': codexHeader('child', '/w', { parent_thread_id: 'root' }) + codexTurn(300),
    '02/c.jsonl': codexHeader('other', '/w') + codexTurn(4000),
  })
  await command.text('import', 'sessions/2026/01/01/root.jsonl')
  assert.deepEqual(await inputs(command), { root: 321 })
})

test('a title from the first prompt is shared only with the text', async () => {
  const command = new Command()
  writeFiles(command.home, { 'a.jsonl': claudeTurn('s', 1).replace('PRIVATE', '\\n PRIVATE') })
  await command.text('import', 'a.jsonl')
  const titles = [
    await command.json('export', 's', '--format', 'json'),
    await command.json('export', 's', '--format', 'json', '--with-text'),
  ]
  assert.deepEqual(
    titles.map(({ header }) => header.title),
    [null, 'PRIVATE task 1'],
  )
})

test("a folder above the one that is named doesn't make its files side files", async () => {
  const command = new Command()
  writeFiles(join(command.home, 'tool-results/backup'), {
    's.jsonl': claudeTurn('s', 1),
    's/tool-results/t.jsonl': claudeTurn('t', 2),
  })
  await command.text('import', 'tool-results/backup')
  assert.deepEqual(await inputs(command), { s: 1 })
})

const piTime = (minute) => Date.UTC(2026, 0, 1, 10, minute)
const piEntry = (minute, type, more) => ({ type, timestamp: new Date(piTime(minute)).toISOString(), ...more })
const piPrompt = (minute) => piEntry(minute, 'message', { message: { role: 'user', content: 'Go' } })
const piAnswer = (sent, minute) =>
  piEntry(minute, 'message', {
    message: { role: 'assistant', timestamp: piTime(sent), usage: { input: 70, output: 7 } },
  })

test("pi's steps have their own times, whenever the header was written, and a summary is a step", async () => {
  const command = new Command()
  const shell = piEntry(20, 'message', { message: { role: 'bashExecution', command: 'ls', output: '', exitCode: 0 } })
  const entries = [piPrompt(0), piAnswer(0, 1), piEntry(10, 'compaction'), shell, piPrompt(30), piAnswer(40, 42)]
  writeFiles(command.home, { 'a.jsonl': jsonLines([piEntry(59, 'session', { id: 'p', cwd: '/w' }), ...entries]) })
  await command.text('import', 'a.jsonl')
  const { steps, digest } = readJson(command.dirs.metricsDir, 'p.json')
  assert.deepEqual(
    [steps.map(({ kind, startTime, duration }) => [kind, startTime, duration / 60_000]), digest.gaps],
    [
      [
        ['agent', piTime(0), 1],
        ['compaction', piTime(10), 0],
        ['agent', piTime(40), 2],
      ],
      [{ kind: 'unreported-steps', count: 1 }],
    ],
  )
})

test('a pi fork with no work of its own names its origin and what it copied', async () => {
  const command = new Command()
  const header = piEntry(59, 'session', { id: 'p', cwd: '/w', parentSession: '/s/2026_gone.jsonl' })
  writeFiles(command.home, { 'a.jsonl': jsonLines([header, piPrompt(0), piAnswer(0, 1), piAnswer(1, 2)]) })
  assert.match(await command.text('import', 'a.jsonl'), /2 steps, with 154 tokens, were copied from session gone/)
})
