// Feeds one native engine: each event crosses to it as JSON, in one call.

import type { Engine, EngineOptions, GateAnswer, Notifications } from '../../index.js'
import { loadAddon } from './addon.js'
import { Joins } from './deltas.js'
import { attempt, type Loose } from './guest.js'

/** The feeds with events that no flush has covered. 2.x imports this file anew for each instance, and they share it. */
const shared = globalThis as Record<symbol, Set<Feed> | undefined>
const unflushed = (shared[Symbol.for('opencode-metrics-plugin-lite:unflushed')] ??= flushedAtExit(new Set()))

export class Feed {
  readonly engine: Engine
  readonly #joins: Joins

  /** Throws when there is no addon, or when the API is given invalid options. */
  constructor(
    options: EngineOptions,
    private readonly onNotifications: (notifications: Notifications) => void,
  ) {
    this.engine = new (loadAddon('opencode-metrics').Engine)(options, this.#collectNotifications)
    // A host repeats its deltas in the whole text. A program that uses the API expects to find all that it passed in.
    this.#joins = new Joins(this.#send, options.directory !== undefined)
  }

  /** The caller may change `event` as soon as this returns. */
  readonly event = (event: Loose, at?: number): void => {
    unflushed.add(this)
    this.#joins.pass(event, at)
  }

  /** The answer takes all events so far into account. */
  ask(request: Loose): Promise<GateAnswer> {
    this.#joins.releaseAll()
    return this.engine.ask(JSON.stringify(request))
  }

  /** Adds a line to the host's log. */
  tell(notice: string): void {
    attempt(() => this.onNotifications({ notices: [notice], snapshots: [], interrupts: [] }))
  }

  flush(wait: (engine: Engine) => boolean): boolean {
    attempt(() => this.#joins.releaseAll())
    unflushed.delete(this)
    const isSaved = attempt(() => wait(this.engine))
    this.#collectNotifications()
    return isSaved ?? false
  }

  dispose(): void {
    attempt(() => this.#joins.releaseAll())
    unflushed.delete(this)
    attempt(() => this.onNotifications(this.engine.dispose()))
  }

  readonly #send = (event: Loose, at?: number): void => {
    let json: string
    try {
      json = JSON.stringify(event)
    } catch {
      const sessionID = attempt(() => (event.properties ?? event.data).sessionID.toString())
      json = JSON.stringify({ type: 'metrics.unserialisable', data: { sessionID } })
    }
    this.engine.event(json, at)
  }

  readonly #collectNotifications = (): void => attempt(() => this.onNotifications(this.engine.takeNotifications()))
}

function flushedAtExit(feeds: Set<Feed>): Set<Feed> {
  process.once('exit', () => {
    const deadline = Date.now() + 2500
    for (const feed of feeds) feed.flush((engine) => engine.flushFinally(deadline - Date.now()))
  })
  return feeds
}
