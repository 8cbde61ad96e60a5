// Follows the calls that a script makes inside 2.x's `execute` tool. Only hooks see them, under the script's own id.

import type { Loose } from './wire.js'

interface Script {
  /** Hooks can overtake events, so reports wait here until the script's own call has been heard of. */
  held: Loose[] | undefined
  running: { tool: string; input: unknown; ordinal: number; started: number }[]
  count: number
}

const SCRIPT_TOOL = 'execute'

export class Scripts {
  readonly #scripts = new Map<string, Script>()

  constructor(private readonly send: (event: Loose) => void) {}

  /** To be called before `event` itself is sent. */
  precede(event: Loose): void {
    const { type, data } = event
    if (type === 'session.tool.input.started' && data.name === SCRIPT_TOOL) this.#open(keyOf(data))
    const script =
      this.#scripts.size > 0 && type.startsWith('session.tool.') ? this.#scripts.get(keyOf(data)) : undefined
    if (!script || type.startsWith('session.tool.input.') || type === 'session.tool.called') return
    script.held?.forEach(this.send)
    script.held = undefined
    if (type !== 'session.tool.progress') this.#scripts.delete(keyOf(data))
  }

  before(call: Loose): void {
    if (call.tool === SCRIPT_TOOL) return this.#open(keyOf(call))
    const script = this.#scripts.get(keyOf(call))
    if (!script) return
    const inner = { tool: call.tool, input: call.input, ordinal: script.count++, started: Date.now() }
    script.running.push(inner)
    this.#report(script, call, inner)
  }

  after(call: Loose): void {
    const script = call.tool === SCRIPT_TOOL ? undefined : this.#scripts.get(keyOf(call))
    if (!script) return
    const namesakes = script.running.filter(({ tool }) => tool === call.tool)
    const inner = namesakes.find(({ input }) => input === call.input) ?? namesakes[0]
    script.running = script.running.filter((other) => other !== inner)
    const { status, result, error } = call
    const output =
      result?.output === undefined || result?.content?.length ? result?.content : JSON.stringify(result.output)
    const end = {
      status,
      ended: Date.now(),
      content: output,
      metadata: result?.metadata,
      error: error && { message: error.message },
    }
    this.#report(script, call, {
      ...(inner ?? { tool: call.tool, input: call.input, ordinal: script.count++ }),
      ...end,
    })
  }

  #open(key: string): void {
    if (!this.#scripts.has(key)) this.#scripts.set(key, { held: [], running: [], count: 0 })
  }

  #report(script: Script, { sessionID, messageID, id }: Loose, details: object): void {
    const event = { type: 'metrics.call', data: { sessionID, messageID, id, ...details } }
    if (script.held) script.held.push(event)
    else this.send(event)
  }
}

function keyOf(data: Loose): string {
  return `${data.assistantMessageID ?? data.messageID}/${data.id}`
}
