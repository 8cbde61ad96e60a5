// Makes up opencode's stores. A store is a list of SQL statements and `[table, row]` pairs.

import { execFileSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { dirname, join } from 'node:path'

import { root } from './files.mjs'
import { HOSTS } from './host.mjs'

const TIMES = 'time_created integer, time_updated integer'
const SESSION = `id text PRIMARY KEY, parent_id text, directory text, title text, version text, metadata text, revert text,
  cost real, tokens_input integer, tokens_output integer, tokens_reasoning integer, tokens_cache_read integer,
  tokens_cache_write integer, ${TIMES}`

export const V1_TABLES = [
  'PRAGMA journal_mode = WAL',
  `CREATE TABLE session (${SESSION})`,
  `CREATE TABLE message (id text PRIMARY KEY, session_id text, ${TIMES}, data text)`,
  `CREATE TABLE part (id text PRIMARY KEY, message_id text, session_id text, ${TIMES}, data text)`,
  'CREATE INDEX message_by_session ON message (session_id, time_created, id)',
  'CREATE INDEX part_by_message ON part (message_id, id)',
  'CREATE INDEX part_by_session ON part (session_id)',
]

export const V2_TABLES = [
  'PRAGMA journal_mode = WAL',
  `CREATE TABLE session_v2 (${SESSION}, fork_session_id text)`,
  `CREATE TABLE session_message (id text PRIMARY KEY, session_id text, type text, seq integer, ${TIMES}, data text)`,
  `CREATE TABLE session_part (message_id text, session_id text, ordinal integer, ${TIMES}, data text)`,
  'CREATE UNIQUE INDEX message_in_order ON session_message (session_id, seq)',
]

/** The time of a made-up second. */
export const at = (second) => Date.UTC(2026, 0, 1) + second * 1000
const times = (second) => ({ time_created: at(second), time_updated: at(second) })
export const usage = (input) => ({
  cost: input / 1000,
  tokens: { input, output: 1, reasoning: 0, cache: { read: 0, write: 0 } },
})

export const session = (id, second, more = {}, table = 'session') => [
  table,
  { id, directory: '/work/notes', title: `About ${id}`, version: '1.19.5', ...times(second), ...more },
]

/** A 2.x session whose bill has `input` tokens over that many `requests`. */
export function billedSession(id, second, input, requests, more) {
  const others = { tokens_reasoning: 0, tokens_cache_read: 0, tokens_cache_write: 0 }
  const bill = { cost: input / 1000, tokens_input: input, tokens_output: requests, ...others }
  return session(id, second, { ...bill, ...more }, 'session_v2')
}

const messageId = (session_id, second) => `msg_${session_id}_${String(second).padStart(9, '0')}`

function v1Message(session_id, second, data, parts) {
  const [id, common] = [messageId(session_id, second), { session_id, ...times(second) }]
  const part = (content, n) => ['part', { id: `prt_${id}_${n}`, message_id: id, ...common, data: content }]
  return [['message', { id, ...common, data }], ...parts.map(part)]
}

export const prompt = (session_id, second, text = 'Port it') =>
  v1Message(session_id, second, { role: 'user', time: { created: at(second) } }, [{ type: 'text', text }])

export function step(session_id, second, input, { parts = [], ...more } = {}) {
  const model = { agent: 'build', providerID: 'anthropic', modelID: 'claude-sonnet-4-5' }
  const time = { created: at(second), completed: at(second + 1) }
  const data = { role: 'assistant', ...model, time, finish: 'stop', ...usage(input), ...more }
  const finish = { type: 'step-finish', reason: 'stop', ...usage(input) }
  return v1Message(session_id, second, data, [{ type: 'step-start' }, ...parts, finish])
}

/** It has the id of 1.x's message of that second, as a copy would. */
export const v2Message = (session_id, second, type, data) => [
  'session_message',
  {
    id: messageId(session_id, second),
    session_id,
    type,
    seq: second,
    ...times(second),
    data: { time: { created: at(second), completed: at(second + 1) }, ...data },
  },
]

export const v2Step = (session_id, second, input, more) =>
  v2Message(session_id, second, 'assistant', {
    agent: 'build',
    model: { providerID: 'anthropic', id: 'claude-sonnet-4-5' },
    content: [],
    finish: 'stop',
    ...usage(input),
    ...more,
  })

/** The same 1.x rows as early releases kept them, by path. */
export function asFiles(rows) {
  const file = ([table, row]) => {
    const { id, session_id: sessionID, message_id: messageID, directory, title, parent_id: parentID } = row
    const time = { created: row.time_created, updated: row.time_updated }
    const content = table === 'session' ? { directory, title, parentID, time } : { sessionID, messageID, ...row.data }
    return [`${table}/${messageID ?? sessionID ?? 'global'}/${id}.json`, JSON.stringify({ id, ...content }, null, 2)]
  }
  return Object.fromEntries(rows.map(file))
}

/** Node has SQLite from 22.13 on. Before that, the Bun inside opencode stands in. */
const WITH_SQLITE = isBuiltin('node:sqlite') ? process.execPath : HOSTS[0].binary

/** The program and its arguments that carry out, on the database at `path`, each line of JSON that they are given. */
export const writerOf = (path) => [WITH_SQLITE, [join(root, '__test__/support/store-writer.mjs'), path]]
export const AS_BUN = { env: { BUN_BE_BUN: '1' } }

export function writeStore(path, changes) {
  mkdirSync(dirname(path), { recursive: true })
  execFileSync(...writerOf(path), { ...AS_BUN, input: `${JSON.stringify(changes)}\n` })
  return path
}
