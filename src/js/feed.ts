// Gathers events and hands them to one native engine in batches. Nothing here throws into the caller.

import type { Engine, EngineOptions, Notifications } from '../../index.js'
import { loadAddon } from './addon.js'
import { attempt, type Loose, Packer } from './wire.js'

/** How many milliseconds unfinished text may wait here, and other events. With 0, these go at once. */
export type Patience = { text: number; events: number }

/** Deltas of one part, which are nineteen in twenty 1.x events. */
type Join = { first: Loose; at: number; text: string; timer: NodeJS.Timeout }

const MAX_WAITING = 128
const MAX_JOINED_LENGTH = 1 << 20
/** These carry usage, ask a person or end work, so they don't wait. Nor does a 1.x `step-finish` part. */
const URGENT =
  /\.asked$|^form\.created|^session\.(next\.)?(idle|error|usage|(step|compaction|execution)\.(ended|failed|succ|inter))/

/** The feeds with events that no flush has covered. 2.x imports this file anew for each instance, and they share it. */
const shared = globalThis as Record<symbol, Set<Feed> | undefined>
const unflushed = (shared[Symbol.for('opencode-metrics-plugin-lite:unflushed')] ??= flushedAtExit(new Set()))

export class Feed {
  readonly engine: Engine
  readonly #packer: Packer
  readonly #joins = new Map<string, Join>()
  /** Arrivals and events, by turns. */
  #waiting: Loose[] = []
  #timer: NodeJS.Timeout | undefined
  #timerMs = Infinity

  /** Throws when there is no addon, or when the API is given invalid options. */
  constructor(
    options: EngineOptions,
    private readonly patience: Patience,
    private readonly onNotifications: (notifications: Notifications) => void,
  ) {
    this.engine = new (loadAddon('opencode-metrics').Engine)(options, () => this.#collectNotifications())
    this.#packer = new Packer(JSON.parse(this.engine.batchFormat))
  }

  /** `event` must not change while it waits. It arrived `at` that time, by default now. */
  event(event: Loose, at?: number): void {
    try {
      const { properties } = event
      if (typeof properties?.delta !== 'string' || properties.part) return this.#add(event, at ?? Date.now())
      const { partID, assistantMessageID: step } = properties
      const part = partID ?? `${step}/${properties.textID ?? properties.reasoningID ?? properties.callID}`
      const join = this.#joins.get(part)
      if (join && at === undefined && join.text.length < MAX_JOINED_LENGTH) join.text += properties.delta
      else this.#join(part, event, at)
    } catch {
      // It was not even an object, so there is no session to tell.
    }
  }

  /** Hands over what waits, except for text that is still growing. */
  drain(): void {
    if (this.#waiting.length > 0) attempt(() => this.engine.events(this.#packer.pack(this.#waiting.splice(0))))
  }

  flush(wait: (engine: Engine) => boolean): boolean {
    const isSaved = this.#settle(() => wait(this.engine))
    this.#collectNotifications()
    return isSaved ?? false
  }

  dispose(): void {
    this.#settle(() => this.onNotifications(this.engine.dispose()))
  }

  #add(event: Loose, at: number): void {
    const { type, properties } = event
    if (this.#joins.size > 0) this.#endJoins(at, (properties?.part ?? properties)?.sessionID)
    const isFull = this.#waiting.push(at, event) >= 2 * MAX_WAITING
    // 2.x joins its deltas itself. Overlapping instances must deliver them alike, so they stay as they are.
    const { text, events } = this.patience
    const ms = events > 0 && typeof event.data?.delta === 'string' ? text : events
    unflushed.add(this)
    if (isFull || ms === 0 || properties?.part?.type === 'step-finish' || URGENT.test(type)) return this.drain()
    if (this.#timerMs <= ms) return
    clearTimeout(this.#timer)
    this.#timer = setTimeout(this.#onTimer, (this.#timerMs = ms)).unref()
  }

  readonly #onTimer = (): void => {
    this.#timerMs = Infinity
    this.drain()
  }

  #join(part: string, event: Loose, given: number | undefined): void {
    const at = given ?? Date.now()
    this.#endJoins(at)
    const join = this.#joins.get(part)
    if (join && join.text.length < MAX_JOINED_LENGTH) {
      join.text += event.properties.delta
      join.first.properties.until = event.properties.until ?? at
      return
    }
    this.#endJoin(part)
    const first = { id: event.id, type: event.type, properties: { ...event.properties } }
    const timer = setTimeout(() => (this.#endJoin(part), this.drain()), this.patience.text).unref()
    this.#joins.set(part, { first, at, text: event.properties.delta, timer })
    unflushed.add(this)
    if (this.#timerMs === Infinity) this.drain()
  }

  /** A session's events keep their order, and a replay's text keeps near its place in time. */
  #endJoins(now: number, session?: string): void {
    for (const [part, { first, at }] of this.#joins)
      if (first.properties.sessionID === session || now - at > this.patience.text) this.#endJoin(part)
  }

  #endJoin(part: string): void {
    const join = this.#joins.get(part)
    if (!join) return
    this.#joins.delete(part)
    clearTimeout(join.timer)
    join.first.properties.delta = join.text
    this.#waiting.push(join.at, join.first)
  }

  #settle<T>(wait: () => T): T | undefined {
    for (const part of this.#joins.keys()) this.#endJoin(part)
    this.drain()
    unflushed.delete(this)
    return attempt(wait)
  }

  #collectNotifications(): void {
    attempt(() => this.onNotifications(this.engine.takeNotifications()))
  }
}

function flushedAtExit(feeds: Set<Feed>): Set<Feed> {
  process.once('exit', () => {
    const deadline = Date.now() + 2500
    for (const feed of feeds) feed.flush((engine) => engine.flushFinally(deadline - Date.now()))
  })
  return feeds
}
