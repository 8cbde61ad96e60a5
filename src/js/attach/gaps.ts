// Notes a break in an event stream in the diagnostics of each session that it may have cost something.

import { type Loose, sessionOf } from '../wire.js'

const MAX_SESSIONS = 10_000
const RESTING = /^session\.(idle|execution\.(succeeded|failed|interrupted))$/
const WORKING = /^(message\.part|session\.(step|execution\.started))/

export class Gaps {
  /** When each break began. */
  readonly #starts: string[] = []
  /** Per session, how many breaks it has been told of, and whether it is at work. */
  readonly #sessions = new Map<string, { told: number; isBusy: boolean }>()
  #isConnected = false

  constructor(private readonly send: (event: Loose) => void) {}

  open(): void {
    if (!this.#isConnected) return
    this.#isConnected = false
    this.#starts.push(new Date().toISOString())
    for (const [sessionID, session] of this.#sessions) if (session.isBusy) this.#tell(sessionID, session)
  }

  close(): void {
    this.#isConnected = true
  }

  hear(event: Loose): void {
    const sessionID = sessionOf(event)
    if (sessionID === undefined) return
    const session = this.#sessions.get(sessionID) ?? {
      told: event.type === 'session.created' ? this.#starts.length : 0,
      isBusy: false,
    }
    this.#sessions.set(sessionID, session)
    if (this.#sessions.size > MAX_SESSIONS) this.#sessions.delete(this.#sessions.keys().next().value as string)
    session.isBusy = WORKING.test(event.type) || (session.isBusy && !RESTING.test(event.type))
    this.#tell(sessionID, session)
  }

  #tell(sessionID: string, session: { told: number }): void {
    for (const start of this.#starts.slice(session.told)) {
      const warning = `The event stream has a gap from ${start}: what the server did until it was reached again is missing`
      this.send({ type: 'metrics.recorder', data: { sessionID, change: { warning } } })
    }
    session.told = this.#starts.length
  }
}
