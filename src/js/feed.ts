// Hands events to one native engine. Nothing here throws into the caller.

import type { Engine, EngineOptions, Notifications } from '../../index.js'
import { loadAddon } from './addon.js'
import { bulkOf, type Loose, serialise, sessionOf, SLOT } from './wire.js'

/** Nineteen in twenty 1.x events are text deltas; one part's are joined for at most this long. */
const JOIN_MS = 100
const MAX_JOINED_LENGTH = 1 << 20

/** The feeds with events that no flush has covered. One listener saves them all when the process exits. */
const unflushed = new Set<Feed>()
let watchesExit = false

export class Feed {
  readonly #engine: Engine
  readonly #onNotifications: (notifications: Notifications) => void
  /** The join under way: its first delta, when that came, and what has followed. */
  #first: Loose
  #part: string | undefined
  #firstAt = 0
  #lastAt: number | undefined
  #lastId: unknown
  #lastDelta = ''
  #text = ''
  #timer: ReturnType<typeof setTimeout> | undefined

  /** Throws when there is no addon, or when the API is given invalid options. */
  constructor(options: EngineOptions, onNotifications: (notifications: Notifications) => void) {
    this.#onNotifications = onNotifications
    this.#engine = new (loadAddon('opencode-metrics').Engine)(options, () => this.#collectNotifications())
  }

  get enabled(): boolean {
    return this.#engine.enabled
  }

  get logsEvents(): boolean {
    return this.#engine.logsEvents
  }

  event(event: Loose, at?: number): void {
    try {
      const properties = event.properties
      if (
        event.type !== 'message.part.delta' ||
        typeof properties?.delta !== 'string' ||
        typeof properties.partID !== 'string'
      ) {
        this.#send(event, at)
      } else if (
        properties.partID !== this.#part ||
        this.#text.length > MAX_JOINED_LENGTH ||
        (at !== undefined && at - this.#firstAt > JOIN_MS)
      ) {
        this.#beginJoin(event, at)
      } else if (properties.delta !== this.#lastDelta || event.id === undefined || event.id !== this.#lastId) {
        this.#text += this.#lastDelta = properties.delta
        this.#lastId = event.id
        this.#lastAt = at
      }
    } catch {
      // It was not even an object, so there is no session to tell.
    }
  }

  flush(timeoutMs?: number): boolean {
    const isSaved = this.#settle(() => this.#engine.flush(timeoutMs))
    this.#collectNotifications()
    return isSaved ?? false
  }

  dispose(): void {
    this.#settle(() => this.#onNotifications(this.#engine.dispose()))
  }

  #send(event: Loose, at: number | undefined): void {
    if (sessionOf(event) === undefined) return
    this.#endJoin()
    const bulk = bulkOf(event)
    this.#engine.event(serialise(event, bulk !== undefined), at, bulk)
    this.#watchExit()
  }

  #beginJoin(event: Loose, at: number | undefined): void {
    this.#endJoin()
    // The host goes on to change its objects.
    this.#first = { id: event.id, type: event.type, properties: { ...event.properties, delta: SLOT } }
    this.#part = event.properties.partID
    this.#text = this.#lastDelta = event.properties.delta
    this.#firstAt = at ?? Date.now()
    this.#lastAt = undefined
    this.#lastId = event.id
    this.#timer ??= setTimeout(this.#onTimer, JOIN_MS).unref()
    this.#watchExit()
  }

  readonly #onTimer = (): void => {
    this.#timer = undefined
    try {
      this.#endJoin()
    } catch {
      // A timer has no caller to tell.
    }
  }

  #endJoin(): void {
    if (this.#part === undefined) return
    this.#part = undefined
    this.#first.properties.until = this.#lastAt ?? this.#first.properties.until
    this.#engine.event(serialise(this.#first), this.#firstAt, this.#text)
  }

  #settle<T>(wait: () => T): T | undefined {
    try {
      clearTimeout(this.#timer)
      this.#onTimer()
      unflushed.delete(this)
      return wait()
    } catch {
      return undefined
    }
  }

  #collectNotifications(): void {
    try {
      this.#onNotifications(this.#engine.takeNotifications())
    } catch {
      // Whoever wanted the notifications has a fault of their own.
    }
  }

  #watchExit(): void {
    unflushed.add(this)
    if (watchesExit) return
    watchesExit = true
    process.once('exit', () => {
      const deadline = Date.now() + 2500
      for (const feed of unflushed) feed.flush(Math.max(0, deadline - Date.now()))
    })
  }
}
