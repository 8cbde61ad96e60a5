// Decides which sessions are a 2.x instance's own. Every instance hears every directory's events.

import type { Loose } from './wire.js'

const MAX_SESSIONS = 10_000
const MAX_DEPTH = 32
const LOOKUP_MS = 2000

export class Ownership {
  readonly #known = new Map<string, boolean>()

  /** With no `directory`, every session is owned. */
  constructor(
    private readonly lookUp: (sessionID: string) => Promise<Loose>,
    private readonly send: (event: Loose) => void,
    private readonly directory?: string,
  ) {}

  isForeign(sessionID: string): boolean {
    return this.#known.get(sessionID) === false
  }

  /** On a session's first event this looks it up, and sends what it learns: its parent, and its bill so far. */
  async owns(sessionID: string | undefined, event?: Loose, depth = 0): Promise<boolean> {
    if (sessionID === undefined) return false
    const known = this.#known.get(sessionID)
    if (known !== undefined) return known
    const info = await this.#lookUp(sessionID)
    const parentID = info?.parentID ?? (event?.type === 'session.created' ? event.data?.parentID : undefined)
    const directory = (info?.location ?? event?.location)?.directory
    // A subagent follows its root, wherever it works.
    const follows = parentID && depth < MAX_DEPTH && (await this.owns(parentID, undefined, depth + 1))
    const isOwn =
      Boolean(follows) || (!this.isForeign(parentID) && (this.directory === undefined || directory === this.directory))
    // With nothing to go by, the next event asks again.
    if (directory === undefined && !isOwn) return false
    if (this.#known.size >= MAX_SESSIONS) this.#known.delete(this.#known.keys().next().value as string)
    this.#known.set(sessionID, isOwn)
    if (isOwn && info) {
      const { title, agent, location, fork, tokens, cost } = info
      this.send({ type: 'metrics.session', data: { sessionID, parentID, title, agent, location, fork, tokens, cost } })
    }
    return isOwn
  }

  async #lookUp(sessionID: string): Promise<Loose> {
    let timer: ReturnType<typeof setTimeout> | undefined
    try {
      return await Promise.race([
        this.lookUp(sessionID),
        new Promise((resolve) => (timer = setTimeout(resolve, LOOKUP_MS).unref())),
      ])
    } catch {
      return undefined
    } finally {
      clearTimeout(timer)
    }
  }
}
