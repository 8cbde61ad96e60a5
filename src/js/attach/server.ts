// The HTTP API of `opencode serve`, 1.x or 2.x, as far as `attach` needs it.

import { EventSourceParserStream } from 'eventsource-parser/stream'

import type { Loose } from '../wire.js'

/** Both generations send heartbeats, so a longer silence is a dead connection. */
const SILENCE_MS = 90_000

/** An answer that trying again won't change. */
export class Refusal extends Error {}

export class Server {
  isV2 = false
  #hasConnected = false

  constructor(
    private readonly url: string,
    private readonly signal: AbortSignal,
  ) {}

  /** The events of all directories, unwrapped. */
  async connect(): Promise<AsyncIterable<Loose>> {
    // 1.x has a stream at 2.x's path too, with other events, so its own is tried first.
    for (const path of ['global/event', 'api/event']) {
      const response = await this.#get(path)
      if (response.ok && response.body && response.headers.get('content-type')?.includes('text/event-stream')) {
        this.isV2 = path === 'api/event'
        this.#hasConnected = true
        return events(response.body)
      }
      await response.body?.cancel()
      if (response.status >= 500) throw new Error(`HTTP ${response.status}`)
      if (response.status === 401)
        throw new Refusal("wrong or missing password: set OPENCODE_SERVER_PASSWORD to the server's")
    }
    throw new (this.#hasConnected ? Error : Refusal)(
      'no opencode event stream here: give the URL that `opencode serve` printed',
    )
  }

  /** A session's record, in 2.x's shape. */
  async session(id: string): Promise<Loose> {
    const response = await this.#get(`${this.isV2 ? 'api/' : ''}session/${encodeURIComponent(id)}`)
    const info: Loose = await response.json()
    if (!response.ok) return undefined
    return this.isV2
      ? info.data
      : { parentID: info.parentID, title: info.title, location: { directory: info.directory } }
  }

  #get(path: string): Promise<Response> {
    const { OPENCODE_PASSWORD, OPENCODE_SERVER_PASSWORD, OPENCODE_SERVER_USERNAME } = process.env
    const password = OPENCODE_PASSWORD || OPENCODE_SERVER_PASSWORD
    const credentials = Buffer.from(`${OPENCODE_SERVER_USERNAME || 'opencode'}:${password}`).toString('base64')
    const headers: Record<string, string> = password ? { authorization: `Basic ${credentials}` } : {}
    // A redirect would lead away from the URL that was given.
    return fetch(`${this.url.replace(/\/+$/, '')}/${path}`, { headers, redirect: 'manual', signal: this.signal })
  }
}

async function* events(body: ReadableStream<Uint8Array>): AsyncIterable<Loose> {
  const silence = new AbortController()
  const watchdog = setTimeout(() => silence.abort(new Error('the server fell silent')), SILENCE_MS).unref()
  const text = body.pipeThrough(new TextDecoderStream() as TransformStream, { signal: silence.signal })
  try {
    for await (const { data } of text.pipeThrough(
      new EventSourceParserStream({ onComment: () => watchdog.refresh() }),
    )) {
      watchdog.refresh()
      const event = unwrap(data)
      // 1.x repeats its updates under this type.
      if (event?.type !== 'sync') yield event
    }
  } finally {
    clearTimeout(watchdog)
  }
}

function unwrap(data: string): Loose {
  try {
    const message = JSON.parse(data)
    return message.payload ?? message
  } catch {
    return undefined
  }
}
