// One native engine, and the wire on which its events go.

import type { Engine, EngineOptions, Notifications } from '../../index.js'
import { loadAddon } from './addon.js'
import { attempt, openWire, type Wire } from './wire.js'

/** The feeds with events that no flush has covered. 2.x imports this file anew for each instance, and they share it. */
const shared = globalThis as Record<symbol, Set<Feed> | undefined>
const unflushed = (shared[Symbol.for('opencode-metrics-plugin-lite:unflushed')] ??= flushedAtExit(new Set()))

export class Feed {
  readonly engine: Engine
  readonly wire: Wire
  /** For a bridge that holds events back. */
  beforeFlush = (): void => {}

  /** Throws when there is no addon, or when the API is given invalid options. */
  constructor(
    options: EngineOptions,
    private readonly onNotifications: (notifications: Notifications) => void,
  ) {
    this.engine = new (loadAddon('opencode-metrics').Engine)(options, this.#collectNotifications)
    // After a flush nobody watches the buffer, so the next event comes by here.
    this.wire = openWire(this.engine.buffer(), JSON.parse(this.engine.shapes), (written, text) => {
      unflushed.add(this)
      this.engine.handOver(written, text)
    })
  }

  flush(wait: (engine: Engine) => boolean): boolean {
    attempt(this.beforeFlush)
    unflushed.delete(this)
    const isSaved = attempt(() => wait(this.engine))
    this.#collectNotifications()
    return isSaved ?? false
  }

  dispose(): void {
    attempt(this.beforeFlush)
    unflushed.delete(this)
    attempt(() => this.onNotifications(this.engine.dispose()))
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
