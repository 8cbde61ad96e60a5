// A stand-in for `codex exec ID INPUT [--json]`, which writes a rollout file as the real one does.

import { appendFileSync, existsSync, mkdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

import { codexHeader, codexTurn } from './transcripts.mjs'

const [, id, input] = process.argv.slice(2)
const folder = join(homedir(), '.codex', 'sessions', '2026', '01', '02')
const file = join(folder, `rollout-${id}.jsonl`)
mkdirSync(folder, { recursive: true })
appendFileSync(
  file,
  existsSync(file)
    ? codexTurn(Number(input), { before: 1000, turns: 1 })
    : codexHeader(id, process.cwd()) + codexTurn(Number(input)),
)
console.log(process.argv.includes('--json') ? JSON.stringify({ type: 'thread.started', thread_id: id }) : 'Reviewed.')
