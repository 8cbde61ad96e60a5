// A made-up session whose token counts follow from what it said and read, on a model with a prefix cache.

import { Session } from './events.mjs'

const OUTPUT = 60

export class Conversation {
  /** The next step's prompt in tokens, and how much of it the cache holds. */
  context = 8000
  cached = 0

  /** Without `isBilled` the host prices every step at 0, as under a subscription. */
  constructor(id, { model = 'claude-sonnet-4-5', isBilled = false, ...options } = {}) {
    Object.assign(this, { model, isBilled, session: new Session(id, options) })
  }

  begin(text = 'Port the app') {
    return [...this.session.create(), ...this.session.prompt(text)]
  }

  /** `tool` is a name, an input, an output and an exit code. */
  *step(...tool) {
    const read = Math.min(this.cached, this.context)
    const tokens = { input: this.context - read, output: OUTPUT, reasoning: 0, cache: { read, write: 0 } }
    const cost = this.isBilled ? (tokens.input * 3 + read * 0.3 + OUTPUT * 15) / 1e6 : 0
    for (const event of this.session.step({ model: this.model, cost, tool: tool.length > 0 ? tool : undefined })) {
      const holder = event.properties.part ?? event.properties.info
      if (holder?.tokens?.output) holder.tokens = tokens
      yield event
    }
    this.cached = this.context
    this.context += OUTPUT + Math.round((tool[2]?.length ?? 0) / 4)
  }

  *end() {
    yield* this.step()
    yield* this.session.idle()
  }
}
