// Joins the text deltas of 1.x, which are nineteen in twenty events, so that each doesn't cost a call of the addon and a
// line of the log. A join is its first delta with the text of all, and with `until`, the time of the last.

import { attempt, type Loose } from './guest.js'

const LONGEST_WAIT_MS = 900
const MAX_LENGTH = 1 << 20

interface Join {
  first: Loose
  sessionID: unknown
  part: unknown
  text: string
  at: number
  until: number
}

export class Joins {
  /** Oldest first. There is one for each part that is streaming, so the list is short. */
  #open: Join[] = []
  #hasTimer = false

  constructor(
    private readonly send: (event: Loose, at?: number) => void,
    /** Whether waiting deltas are left out when their part's whole text arrives. */
    private readonly dropsRepeatedText: boolean,
  ) {}

  /** Holds a delta. Any other event is sent at once, after the text that its session has waiting. */
  pass(event: Loose, at?: number): void {
    const properties = event.properties
    const isDelta = typeof properties?.delta === 'string' && !properties.part && properties.until === undefined
    // A replay is faster than the timer, so there the events' own times say when text has waited long enough.
    if (at !== undefined) this.#release((join) => Math.abs(at - join.at) > LONGEST_WAIT_MS)
    if (isDelta) return this.#add(event, at ?? Date.now())
    if (this.#open.length > 0) this.#releaseBefore(properties ?? event.data ?? {})
    this.send(event, at)
  }

  releaseAll(): void {
    this.#release(() => true)
  }

  #add(event: Loose, at: number): void {
    const { sessionID, partID, delta } = event.properties
    const part = partID ?? partOfDraftEvent(event)
    let join = this.#open.find((open) => open.part === part && open.sessionID === sessionID)
    if (!join) {
      // The caller may change its event later, so the join keeps a copy.
      join = { first: { ...event, properties: { ...event.properties } }, sessionID, part, text: '', at, until: at }
      this.#open.push(join)
      if (!this.#hasTimer) this.#startTimer()
    }
    join.text += delta
    join.until = at
    if (join.text.length > MAX_LENGTH) this.releaseAll()
  }

  #startTimer(): void {
    this.#hasTimer = true
    setTimeout(() => {
      this.#hasTimer = false
      attempt(() => this.releaseAll())
    }, LONGEST_WAIT_MS).unref()
  }

  #releaseBefore({ sessionID, part, info }: Loose): void {
    if (this.dropsRepeatedText && part?.time?.end && part.text)
      this.#open = this.#open.filter((join) => join.part !== part.id)
    // Early 1.x releases name the session only inside the part or the message.
    const session = sessionID ?? (part ?? info)?.sessionID ?? info?.id
    this.#release((join) => join.sessionID === session)
  }

  #release(isDue: (join: Join) => boolean): void {
    const due = this.#open.filter(isDue)
    if (due.length === 0) return
    this.#open = this.#open.filter((join) => !isDue(join))
    for (const { first, text, at, until } of due) {
      first.properties.delta = text
      first.properties.until = until
      this.send(first, at)
    }
  }
}

/** The `session.next.*` events of late 1.x releases have no `partID`. */
function partOfDraftEvent({ type, properties }: Loose): string {
  return `${type}/${properties.assistantMessageID}/${properties.textID ?? properties.reasoningID ?? properties.callID}`
}
