// A scripted model on loopback that speaks Anthropic's Messages and OpenAI's Responses, and keeps a ledger.

import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import * as zlib from 'node:zlib'

/** USD per million tokens, as Anthropic lists them for the model that the agents are given. */
export const RATES = { input: 3, output: 15, reasoning: 15, cacheRead: 0.3, cacheWrite: 3.75 }

/**
 * A reply is `{ text }`, `{ call: [name, input] }`, `{ status }` for an error, or `{ hangs: true }`, and may set some of
 * its `tokens`. Each list of replies answers the conversation whose latest prompt holds its key.
 */
export class Model {
  scripts = new Map()
  /** The tokens of each reply that was served. */
  ledger = []
  /** A request is being left without an answer. */
  isHanging = false

  async start() {
    this.server = createServer((request, response) => this.#answer(request, response).catch(() => response.destroy()))
    await once(this.server.listen(0, '127.0.0.1'), 'listening')
    this.url = `http://127.0.0.1:${this.server.address().port}`
    return this
  }

  stop = () => this.server.close().closeAllConnections()

  /** The five kinds and their total, over the ledger from entry `from` on. */
  bill(from = 0) {
    const sum = (kind) => this.ledger.slice(from).reduce((total, entry) => total + entry[kind], 0)
    const tokens = Object.fromEntries(Object.keys(RATES).map((kind) => [kind, sum(kind)]))
    const cost = Object.entries(RATES).reduce((total, [kind, rate]) => total + (tokens[kind] * rate) / 1e6, 0)
    return { tokens: { ...tokens, total: Object.values(tokens).reduce((left, right) => left + right) }, cost }
  }

  async #answer(request, response) {
    const [path] = request.url.split('?')
    const bytes = await buffer(request)
    if (path.endsWith('/count_tokens')) return response.end('{"input_tokens":100}')
    const stream = { '/v1/messages': anthropicEvents, '/v1/responses': openAiEvents }[path]
    if (!stream || request.method !== 'POST') return response.writeHead(404).end('{}')

    const body = JSON.parse(request.headers['content-encoding'] === 'zstd' ? zlib.zstdDecompressSync(bytes) : bytes)
    const reply = this.#nextReply(body)
    if (reply.hangs) return (this.isHanging = true)
    if (reply.status) {
      const error = { type: 'invalid_request_error', message: 'The scripted model refuses.' }
      return response
        .writeHead(reply.status, { 'content-type': 'application/json' })
        .end(JSON.stringify({ type: 'error', error }))
    }
    // No two replies have the same counts, so one that is lost can't be made up for by one that is doubled.
    const n = this.ledger.length + 1
    const tokens = {
      input: 100 + 7 * n,
      output: 20 + 3 * n,
      reasoning: 5 + n,
      cacheRead: 1000 * n,
      cacheWrite: 200 + 11 * n,
      ...reply.tokens,
    }
    this.ledger.push(tokens)
    response.writeHead(200, { 'content-type': 'text/event-stream', 'request-id': `req_${n}` })
    for (const event of stream(reply, tokens, n, body.model))
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
    return response.end()
  }

  #nextReply(body) {
    const isPrompt = (item) => item.role === 'user' || item.type === 'agent_message'
    const said = JSON.stringify((body.messages ?? body.input).filter(isPrompt))
    const [latest] = [...this.scripts.keys()]
      .filter((key) => said.includes(key))
      .toSorted((left, right) => said.lastIndexOf(right) - said.lastIndexOf(left))
    return this.scripts.get(latest)?.shift() ?? { text: 'Done.' }
  }
}

function anthropicEvents({ text, call }, tokens, n, model) {
  const usage = {
    input_tokens: tokens.input,
    cache_read_input_tokens: tokens.cacheRead,
    cache_creation_input_tokens: tokens.cacheWrite,
    cache_creation: { ephemeral_5m_input_tokens: tokens.cacheWrite, ephemeral_1h_input_tokens: 0 },
    output_tokens: 1,
  }
  const [block, delta] = call
    ? [
        { type: 'tool_use', id: `toolu_${n}`, name: call[0], input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(call[1]) },
      ]
    : [
        { type: 'text', text: '' },
        { type: 'text_delta', text },
      ]
  return [
    {
      type: 'message_start',
      message: { id: `msg_${n}`, type: 'message', role: 'assistant', model, content: [], stop_reason: null, usage },
    },
    { type: 'content_block_start', index: 0, content_block: block },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    {
      type: 'message_delta',
      delta: { stop_reason: call ? 'tool_use' : 'end_turn' },
      usage: {
        output_tokens: tokens.output + tokens.reasoning,
        output_tokens_details: { thinking_tokens: tokens.reasoning },
      },
    },
    { type: 'message_stop' },
  ]
}

function openAiEvents({ text, call }, tokens, n) {
  const [input, output] = [tokens.input + tokens.cacheRead + tokens.cacheWrite, tokens.output + tokens.reasoning]
  const usage = {
    input_tokens: input,
    input_tokens_details: { cached_tokens: tokens.cacheRead, cache_write_tokens: tokens.cacheWrite },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: tokens.reasoning },
    total_tokens: input + output,
  }
  let item = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }
  if (call) {
    const [name, namespace] = call[0].split('.').toReversed()
    const form =
      typeof call[1] === 'string'
        ? { type: 'custom_tool_call', input: call[1] }
        : { type: 'function_call', arguments: JSON.stringify(call[1]) }
    item = { ...form, name, namespace, call_id: `call_${n}` }
  }
  return [
    { type: 'response.created', response: { id: `resp_${n}` } },
    { type: 'response.output_item.done', output_index: 0, item: { id: `item_${n}`, ...item } },
    { type: 'response.completed', response: { id: `resp_${n}`, usage } },
  ]
}
