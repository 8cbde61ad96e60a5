// Gathers events and hands them to one native engine in batches.
//
// This code runs seldom, so with cold caches and hardly compiled: each step in it costs the host about a microsecond.

import type { Engine, EngineOptions, Notifications } from '../../index.js'
import { loadAddon } from './addon.js'
import { attempt, type Loose, Packer } from './wire.js'

/** The deltas of one part, and the tick by which they must go. */
type Join = { part: string; first: Loose; at: number; text: string; until: unknown; due: number }

const TEXT_TICKS = 4
const IDLE_TICKS = 8
const MAX_WAITING = 256
const MAX_JOINED_LENGTH = 1 << 20
/** These carry usage, ask a person or end work, so they don't wait. Nor does a 1.x `step-finish` part. */
const URGENT =
  /\.asked$|^form\.created|^session\.(next\.)?(idle|error|usage|(step|compaction|execution)\.(ended|failed|succ|inter))/

/** The feeds with events that no flush has covered. 2.x imports this file anew for each instance, and they share it. */
const shared = globalThis as Record<symbol, Set<Feed> | undefined>
const unflushed = (shared[Symbol.for('opencode-metrics-plugin-lite:unflushed')] ??= flushedAtExit(new Set()))

export class Feed {
  readonly engine: Engine
  /** Nineteen in twenty 1.x events are deltas. A hook only pushes them here, and calls `noteDeltas` now and then. */
  readonly deltas: Loose[] = []
  readonly #packer: Packer
  /** When the first of `deltas` came, and the tick by which it must go. */
  #deltasAt = 0
  #deltasDue = 0
  #joins: Join[] = []
  /** Arrivals and events, by turns. */
  #waiting: Loose[] = []
  #ticks = 0
  /** The next tick that has work. */
  #due = 0
  /** It runs only while events come, and costs less than a timeout for each that waits. */
  #ticker: NodeJS.Timeout | undefined

  /**
   * An event waits for at most `tickMs`, and unfinished text for four times that.
   * Throws when there is no addon, or when the API is given invalid options.
   */
  constructor(
    options: EngineOptions,
    private readonly tickMs: number,
    private readonly onNotifications: (notifications: Notifications) => void,
  ) {
    this.engine = new (loadAddon('opencode-metrics').Engine)(options, () => this.#collectNotifications())
    this.#packer = new Packer(JSON.parse(this.engine.batchFormat))
  }

  /** `event` must not change while it waits. If it is the `whole` of a part, that part's deltas need not go. */
  event(event: Loose, at = Date.now(), whole?: string): void {
    const { properties } = event
    const part = properties?.part
    if (this.deltas.length > 0) this.#gather()
    if (!part && properties?.delta !== undefined) return this.noteDeltas(this.deltas.push(event), at)
    if (this.#joins.length > 0) this.#endJoins(this.#ticks, (part ?? properties)?.sessionID, whole)
    // 2.x joins its deltas itself. Overlapping instances must deliver them alike, so they stay as they are.
    this.#drainWithin(event.data?.delta ? TEXT_TICKS : 1)
    const isUrgent = part ? part.type === 'step-finish' : !properties?.info && URGENT.test(event.type)
    if (this.#waiting.push(at, event) > MAX_WAITING || isUrgent) this.drain()
  }

  /** For the first of `deltas`, and whenever there are many. */
  noteDeltas(count: number, at = Date.now()): void {
    if (count > 1) return this.#gather()
    this.#deltasAt = at
    this.#deltasDue = this.#drainWithin(TEXT_TICKS)
  }

  /** Hands over what waits; text that is still growing only `withText`. */
  drain(withText = false): void {
    if (withText) this.#endJoins(Infinity)
    const waiting = this.#waiting
    if (waiting.length === 0) return
    this.#waiting = []
    this.engine.events(this.#packer.pack(waiting))
  }

  flush(wait: (engine: Engine) => boolean): boolean {
    const isSaved = this.#settle(() => wait(this.engine))
    this.#collectNotifications()
    return isSaved ?? false
  }

  dispose(): void {
    this.#settle(() => this.onNotifications(this.engine.dispose()))
  }

  #gather(): void {
    const deltas = this.deltas.splice(0)
    let join: Join | undefined
    for (let index = 0; index < deltas.length; index++) {
      const { properties } = deltas[index]
      if (typeof properties?.delta !== 'string') {
        this.#waiting.push(this.#deltasAt, deltas[index])
        continue
      }
      const part =
        properties.partID ??
        `${properties.assistantMessageID}/${properties.textID ?? properties.reasoningID ?? properties.callID}`
      if (!join || join.part !== part) join = this.#joinOf(part, deltas[index])
      join.until = properties.until
      if ((join.text += properties.delta).length > MAX_JOINED_LENGTH) [join.part, join.due] = ['', 0]
    }
  }

  #joinOf(part: string, first: Loose): Join {
    const joins = this.#joins
    for (let index = 0; index < joins.length; index++) if (joins[index]!.part === part) return joins[index]!
    return (joins[joins.length] = { part, first, at: this.#deltasAt, text: '', until: undefined, due: this.#deltasDue })
  }

  /** Ends the joins that are due at `tick`, and those of `session`, whose events keep their order. */
  #endJoins(tick: number, session?: string, whole?: string): void {
    if (this.deltas.length > 0) this.#gather()
    this.#joins = this.#joins.filter(({ part, first, at, text: delta, until, due }) => {
      if (due > tick && first.properties.sessionID !== session) return true
      if (part !== whole) this.#waiting.push(at, { ...first, properties: { ...first.properties, delta, until } })
      return false
    })
  }

  #drainWithin(ticks: number): number {
    if (!this.#ticker) {
      unflushed.add(this)
      this.#ticker = setInterval(() => ++this.#ticks >= this.#due && attempt(this.#onDue), this.tickMs).unref()
      this.#due = Infinity
    }
    if (this.#ticks + ticks < this.#due) this.#due = this.#ticks + ticks
    return this.#ticks + ticks
  }

  readonly #onDue = (): void => {
    this.#endJoins(this.#ticks)
    if (this.#joins.length + this.#waiting.length === 0 && this.#ticks >= this.#deltasDue + IDLE_TICKS)
      this.#ticker = void clearInterval(this.#ticker)
    this.#due = this.#joins[0]?.due ?? this.#ticks + IDLE_TICKS
    this.drain()
  }

  #settle<T>(wait: () => T): T | undefined {
    attempt(() => this.drain(true))
    this.#ticker = void clearInterval(this.#ticker)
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
