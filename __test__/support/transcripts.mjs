// Made-up session files of other agents.

import { jsonLines } from './files.mjs'

/** A Codex turn that costs `input` + 400 cached + 30 output tokens. `before` is the input of the turns so far. */
export function codexTurn(input, { before = 0, turns = 0, timestamp = new Date().toISOString() } = {}) {
  const usage = (tokens, count) => ({
    input_tokens: tokens + 400 * count,
    cached_input_tokens: 400 * count,
    output_tokens: 30 * count,
    reasoning_output_tokens: 10 * count,
  })
  const info = { total_token_usage: usage(before + input, turns + 1), last_token_usage: usage(input, 1) }
  const payloads = [
    { type: 'user_message', message: 'PRIVATE request' },
    { type: 'token_count', info },
    { type: 'token_count', info },
    { type: 'task_complete' },
  ]
  return jsonLines(payloads.map((payload) => ({ timestamp, type: 'event_msg', payload })))
}

export const codexHeader = (id, cwd, more) =>
  jsonLines([
    { timestamp: new Date().toISOString(), type: 'session_meta', payload: { id, cwd, cli_version: '0.1.0', ...more } },
  ])

export const codexTokens = (input) => ({
  input,
  output: 20,
  reasoning: 10,
  cacheRead: 400,
  cacheWrite: 0,
  total: input + 430,
})
