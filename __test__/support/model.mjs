// A scripted OpenAI-compatible model on loopback, which keeps a ledger of the usage that it sent.
//
// A prompt containing `PLAY:<name>` selects a list of turns, and each request takes the next. A turn has any of:
// reasoning, text, calls ([name, input] pairs), delayMs (before the first byte), status (an HTTP error instead),
// message (that error's), retryAfterMs (the pause that it asks for), until (it is given again until this time),
// cut (break the stream after the text, once this function has settled), stall (never finish), input (the tokens to bill).
//
// With `cache`, it bills what the host really sent, through the prefix cache of `cache.mjs`, and a turn may have lapse
// (the cache has expired by this request) or lapseAfterMs (it has, if no request came for so long). Without it, the figures are made up.

import { EventEmitter } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { setTimeout as delay } from 'node:timers/promises'

import { countTokens, messageTokens, PrefixCache } from './cache.mjs'

export const PRICES = { input: 3, output: 15, cache_read: 0.3 }
export const PRICES_BY_MODEL = { alpha: PRICES, beta: { input: 5, output: 20, cache_read: 1 } }

export async function startModel(plays, { cache = false } = {}) {
  const prefixes = cache ? new PrefixCache() : undefined
  const model = Object.assign(new EventEmitter(), { ledger: [], offered: new Set(), refusals: 0 })
  const positions = new Map()
  let requests = 0
  let latestPlay
  let latestAt = 0

  function choose(body) {
    const said = JSON.stringify(body.messages)

    const last = JSON.stringify(body.messages.at(-1))
    if (/summarization agent/.test(said) || (/## Objective/.test(last) && !/scripted summary/.test(last))) {
      return { kind: 'compaction', turn: { text: '## Objective\n- A scripted summary.\n\n## Next Move\n1. Carry on.' } }
    }
    if (/This is a keep-alive request/.test(last)) return { kind: 'keep-alive', turn: { text: 'OK' } }
    if (!body.tools?.length) return { kind: 'title', turn: { text: 'Port the note list' } }
    for (const tool of body.tools) model.offered.add(tool.function.name)
    const prompts = JSON.stringify(body.messages.filter(({ role }) => role === 'user'))
    const play = [...prompts.matchAll(/PLAY:(\w+)/g)].at(-1)?.[1] ?? latestPlay
    latestPlay = play
    let index = positions.get(play) ?? 0
    if (Date.now() < plays[play]?.[index]?.until) return { kind: 'primary', play, turn: plays[play][index] }
    if (plays[play]?.[index]?.until) index++
    positions.set(play, index + 1)
    return { kind: 'primary', play, turn: plays[play]?.[index] ?? { text: 'Done.' } }
  }

  const server = createServer(async (request, response) => {
    // A host that is killed or interrupted may leave half a request.
    const body = await json(request).catch(() => {})
    if (!body) return response.destroy()
    const { kind, play, turn } = choose(body)
    const n = ++requests
    if (turn.delayMs) await delay(turn.delayMs)
    if (turn.status) {
      model.refusals++
      response.writeHead(turn.status, {
        'content-type': 'application/json',
        'retry-after-ms': String(turn.retryAfterMs ?? 300),
        'set-cookie': 'secret-cookie',
      })
      return response.end(JSON.stringify({ error: { message: turn.message ?? `scripted ${turn.status}` } }))
    }
    if (turn.lapse || Date.now() - latestAt > turn.lapseAfterMs) prefixes.lapse()
    latestAt = Date.now()
    const { 'x-opencode-session-id': sessionId, authorization } = request.headers
    const prompt = prefixes?.take(body, kind, sessionId)
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    const send = (chunk) =>
      new Promise((sent) =>
        response.write(`data: ${JSON.stringify({ id: `chat-${n}`, model: 'alpha', ...chunk })}\n\n`, sent),
      )
    const sendDelta = (delta, reason = null) => send({ choices: [{ index: 0, delta, finish_reason: reason }] })
    if (turn.reasoning) await sendDelta({ reasoning_content: turn.reasoning })
    for (const word of turn.text?.match(/\S+\s*/g) ?? []) await sendDelta({ content: word })
    if (turn.stall) return model.emit('stalled')
    if (turn.cut) {
      await turn.cut()
      return response.destroy()
    }
    const calls = (turn.calls ?? []).map(([name, input], index) => ({
      index,
      id: `call_${n}_${index}`,
      type: 'function',
      function: { name, arguments: JSON.stringify(input) },
    }))
    for (const call of calls) await sendDelta({ tool_calls: [call] })
    await sendDelta({}, turn.calls ? 'tool_calls' : 'stop')
    const figures = prompt
      ? {
          ...prompt,
          output: messageTokens({ content: turn.text, tool_calls: calls }),
          reasoning: countTokens(turn.reasoning),
        }
      : madeUpFigures(turn, n)
    const tools = body.tools?.map((tool) => tool.function.name)
    const row = { kind, play, sessionId, model: body.model, tools, authorization, ...figures }
    model.ledger.push(row)
    const usage = {
      prompt_tokens: row.input + row.cacheRead,
      completion_tokens: row.output + row.reasoning,
      total_tokens: row.input + row.cacheRead + row.output + row.reasoning,
      prompt_tokens_details: { cached_tokens: row.cacheRead },
      completion_tokens_details: { reasoning_tokens: row.reasoning },
    }
    await send({ choices: [], usage })
    return response.end('data: [DONE]\n\n')
  })
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening).unref())
  model.url = `http://127.0.0.1:${server.address().port}/v1`
  model.forget = () => prefixes.lapse()
  model.close = () => server.close().closeAllConnections()
  return model
}

/** Every request's figures differ, so that no mistake can cancel out. */
function madeUpFigures(turn, n) {
  return {
    input: turn.input ?? 900 + 41 * n,
    cacheRead: 3000 + 113 * n,
    output: 40 + 7 * n,
    reasoning: turn.reasoning ? 10 + n : 0,
  }
}

function costOf({ model, input, output, reasoning, cacheRead }) {
  const prices = PRICES_BY_MODEL[model] ?? PRICES
  return (input * prices.input + (output + reasoning) * prices.output + cacheRead * prices.cache_read) / 1e6
}

/** What the rows of a ledger come to, in the snapshot's terms. */
export function bill(rows) {
  const [input, output, reasoning, cacheRead] = ['input', 'output', 'reasoning', 'cacheRead'].map((key) =>
    rows.reduce((sum, row) => sum + row[key], 0),
  )
  return {
    tokens: { input, output, reasoning, cacheRead, cacheWrite: 0, total: input + output + reasoning + cacheRead },
    cost: rows.reduce((sum, row) => sum + costOf(row), 0),
  }
}
