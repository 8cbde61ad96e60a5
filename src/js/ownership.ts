// Passes on the events of a 2.x instance's own sessions. Every instance hears every directory's events.

import type { Loose } from './guest.js'

const MAX_SESSIONS = 10_000
const LOOKUP_MS = 2000

/** A session that is being looked up. Only its own events wait for that. */
type Inquiry = { events: Loose[]; giveUp?: (nothing?: undefined) => void; verdict?: Promise<boolean | undefined> }

export class Ownership {
  readonly #known = new Map<string, boolean>()
  readonly #inquiries = new Map<string, Inquiry>()

  constructor(
    private readonly directory: string,
    private readonly lookUp: (sessionID: string) => Promise<Loose>,
    private readonly send: (event: Loose) => void,
  ) {}

  isForeign = (sessionID: string): boolean => this.#known.get(sessionID) === false

  /** Once this is known, the events that waited for it have been passed on. */
  async isOwn(sessionID: string): Promise<boolean | undefined> {
    return this.#known.get(sessionID) ?? this.#inquire(sessionID).verdict
  }

  hear(event: Loose): void {
    const { data } = event
    const sessionID = data?.sessionID ?? (data?.form ?? data?.info?.metadata)?.sessionID
    if (typeof sessionID !== 'string') return
    // A session that moves here brings its subagents, so every foreign session is looked up again.
    if (this.#isMoveHere(event)) for (const [id, isOwn] of this.#known) if (!isOwn) this.#known.delete(id)
    const isOwn = this.#known.get(sessionID)
    if (isOwn) this.send(event)
    else if (isOwn === undefined) this.#inquire(sessionID).events.push(event)
  }

  /** Waits `ms` for the lookups under way, and then goes by what the events themselves say. */
  async settle(ms: number): Promise<void> {
    const timer = setInterval(() => this.#inquiries.forEach(({ giveUp }) => giveUp?.()), ms)
    for (const { verdict } of this.#inquiries.values()) await verdict
    clearInterval(timer)
  }

  readonly #isMoveHere = ({ type, data }: Loose): boolean =>
    type === 'session.moved' && data.location?.directory === this.directory

  #inquire(sessionID: string): Inquiry {
    const inquiry = this.#inquiries.get(sessionID) ?? { events: [] }
    this.#inquiries.set(sessionID, inquiry)
    inquiry.verdict ??= this.#decide(sessionID, inquiry).catch(() => void this.#inquiries.delete(sessionID))
    return inquiry
  }

  async #decide(sessionID: string, inquiry: Inquiry): Promise<boolean | undefined> {
    const { events } = inquiry
    const info = await within(inquiry, (async () => this.lookUp(sessionID))(), LOOKUP_MS)
    const parentID = info?.parentID ?? events.find(({ type }) => type === 'session.created')?.data.parentID
    // A session that has been here stays ours, even if it has moved on since: its new directory may not record.
    const directory = events.some(this.#isMoveHere)
      ? this.directory
      : (info?.location ?? events.findLast(({ location }) => location)?.location)?.directory
    // A subagent follows its root, wherever it works.
    const follows = !parentID
      ? undefined
      : (this.#known.get(parentID) ?? (await within(inquiry, this.#inquire(parentID).verdict, 2 * LOOKUP_MS)))
    const isOwn = follows ?? (directory === undefined ? undefined : directory === this.directory)
    this.#inquiries.delete(sessionID)
    // With nothing to go by, the next event asks again.
    if (isOwn === undefined) return undefined
    if (this.#known.size >= MAX_SESSIONS) this.#known.delete(this.#known.keys().next().value as string)
    this.#known.set(sessionID, isOwn)
    if (isOwn && info) {
      const { title, agent, location, fork, tokens, cost, metadata } = info
      const data = { sessionID, parentID, title, agent, location, fork, tokens, cost, metadata }
      this.send({ type: 'metrics.session', data })
    }
    // These must not go through `hear` again, where a move among them would erase the verdict and repeat the lookup.
    if (isOwn) for (const event of events) this.send(event)
    return isOwn
  }
}

/** What `answer` gives; nothing if it fails or takes too long. */
function within(inquiry: Inquiry, answer: Promise<Loose> | undefined, ms: number): Promise<Loose> {
  return new Promise((resolve) => {
    const timer = setTimeout((inquiry.giveUp = resolve), ms).unref()
    answer?.then(resolve, () => resolve(undefined)).finally(() => clearTimeout(timer))
  })
}
