// Ends a session's work for a limit, so that the user learns why. A host's own interruption gives no reason.

import { isMainThread } from 'node:worker_threads'

import type { Interrupt } from '../../index.js'
import { guarded, type Loose } from './guest.js'

const TOAST_MS = 60_000
const MAX_SESSIONS = 1000
const LONGEST_TIMER_MS = 2 ** 31 - 1

export async function interrupt1(client: Loose, { session, isRoot, message }: Interrupt): Promise<void> {
  // `run` has the plugin on its main thread. A TUI has it in a worker, whose printing would garble the screen.
  if (isRoot && isMainThread) process.stderr.write(`${message}\n`)
  // `run` takes an abort for a success if the step's request had yet to leave.
  if (isRoot && isMainThread && process.argv.includes('run')) process.exitCode = 1
  await client.session.abort({ path: { id: session } })
  if (isRoot) await client.tui.showToast({ body: { message, variant: 'error', duration: TOAST_MS } })
}

/**
 * 2.x's `run` prints nothing from a plugin but a refusal, and only if no interruption came before that. So a command is
 * left to the host's own timeout, after which the next request is refused.
 */
export class Interrupter2 {
  /** By session, when its time is up, and whether a command has ended since. */
  readonly #deadlines = new Map<string, { at: number; hasEndedCommand?: boolean }>()
  /** The commands under way, by call. The hook that sets a timeout names no session. */
  readonly #calls = new Map<string, { session: string; command: string }>()

  constructor(private readonly context: Loose) {}

  async setDeadline(session: string, deadline: number | undefined): Promise<void> {
    if (deadline === undefined) return
    const isFirst = this.#deadlines.size === 0
    // A call that was interrupted reports no end.
    for (const [id, call] of this.#calls) if (call.session === session) this.#calls.delete(id)
    this.#deadlines.delete(session)
    if (this.#deadlines.size >= MAX_SESSIONS) this.#deadlines.delete(this.#deadlines.keys().next().value!)
    this.#deadlines.set(session, { at: deadline })
    // Without these hooks, a command is interrupted like any other work.
    if (isFirst) await this.#followCommands().catch(() => {})
  }

  readonly interrupt = async ({ session, isRoot, isInTool, message }: Interrupt): Promise<void> => {
    const isInCommand = [...this.#calls.values()].some((call) => call.session === session)
    // The timeout is due at this same moment, and may have come first. If it doesn't end the work, the recorder asks again.
    if (isInTool && (isInCommand || this.#deadlines.get(session)?.hasEndedCommand)) return
    await this.context.session.interrupt({ sessionID: session })
    // This wakes the session, whose request is then refused in sight of the user.
    if (isRoot) await this.context.session.synthetic({ sessionID: session, text: message })
  }

  async #followCommands(): Promise<void> {
    const { tool, shell } = this.context
    const begin = ({ id, sessionID: session, tool: name, input }: Loose): void => {
      if (name === 'shell' && !input.background) this.#calls.set(id, { session, command: input.command })
    }
    const shorten = (launch: Loose): void => {
      const call = [...this.#calls.values()].findLast(({ command }) => command === launch.command)
      const deadline = call && this.#deadlines.get(call.session)?.at
      if (deadline) launch.timeout = Math.min(launch.timeout || LONGEST_TIMER_MS, Math.max(deadline - Date.now(), 1))
    }
    const end = ({ id, sessionID }: Loose): void => {
      const deadline = this.#deadlines.get(sessionID)
      if (this.#calls.delete(id) && deadline && Date.now() >= deadline.at) deadline.hasEndedCommand = true
    }
    await shell.hook('create.before', guarded(shorten))
    await tool.hook('execute.after', guarded(end))
    await tool.hook('execute.before', guarded(begin))
  }
}
