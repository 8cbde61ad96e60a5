// Made-up opencode 1.x events, for tests and benchmarks that need no host.

/** Each method returns the events of one happening. Ids follow from `id` and `prefix` alone. */
export class Session {
  #count = 0
  #prompt

  constructor(id, { directory = '/nowhere/app', title = 'A title', parentID, prefix = '', clock = Date.now } = {}) {
    Object.assign(this, { id, directory, title, parentID, prefix, clock })
  }

  fresh(kind) {
    return `${kind}_${this.id}${this.prefix}_${String(this.#count++).padStart(8, '0')}`
  }

  event(type, properties) {
    return { id: this.fresh('evt'), type, properties: { sessionID: this.id, ...properties } }
  }

  part(messageID, part) {
    return this.event('message.part.updated', {
      part: { id: part.id ?? this.fresh('prt'), sessionID: this.id, messageID, ...part },
      time: this.clock(),
    })
  }

  create() {
    const { id, directory, title, parentID } = this
    return [
      this.event('session.created', {
        info: { id, directory, title, parentID, version: '1.19.5', time: { created: this.clock() } },
      }),
    ]
  }

  prompt(text, agent = 'build') {
    const id = (this.#prompt = this.fresh('msg'))
    const info = {
      id,
      sessionID: this.id,
      role: 'user',
      agent,
      model: { providerID: 'mock', modelID: 'alpha' },
      time: { created: this.clock() },
    }
    return [
      this.event('message.updated', { info }),
      this.part(id, { type: 'text', text }),
      this.event('session.status', { status: { type: 'busy' } }),
    ]
  }

  /** A step costs `input` + 35 tokens. `tool` is a name, an input, an output and an exit code; with no output it errors. */
  *step({
    deltas = ['Hello'],
    tool,
    input = 100,
    cost = 0.25,
    agent = 'build',
    model = 'alpha',
    isOpen = false,
    isLast = false,
  } = {}) {
    const [id, partID, created] = [this.fresh('msg'), this.fresh('prt'), this.clock()]
    const none = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } }
    const path = { cwd: this.directory, root: this.directory }
    const info = {
      id,
      sessionID: this.id,
      role: 'assistant',
      parentID: this.#prompt,
      agent,
      mode: agent,
      path,
      providerID: 'mock',
      modelID: model,
      tokens: none,
      cost: 0,
      time: { created },
    }
    yield this.event('message.updated', { info })
    yield this.part(id, { type: 'step-start' })
    const start = this.clock()
    yield this.part(id, { id: partID, type: 'text', text: '', time: { start } })
    for (const delta of deltas) yield this.event('message.part.delta', { messageID: id, partID, field: 'text', delta })
    if (isOpen) return
    yield this.part(id, { id: partID, type: 'text', text: deltas.join(''), time: { start, end: this.clock() } })
    if (tool) yield* this.#call(id, ...tool)
    const [tokens, finish] = [
      { input, output: 10, reasoning: 5, cache: { read: 20, write: 0 } },
      tool && !isLast ? 'tool-calls' : 'stop',
    ]
    yield this.part(id, { type: 'step-finish', reason: finish, tokens, cost })
    yield this.event('message.updated', { info: { ...info, tokens, cost, finish } })
    yield this.event('message.updated', {
      info: { ...info, tokens, cost, finish, time: { created, completed: this.clock() } },
    })
  }

  idle() {
    return [this.event('session.status', { status: { type: 'idle' } }), this.event('session.idle')]
  }

  /** The last step finishes with `stop` even after a call, because going idle after `tool-calls` is an interrupt. */
  round(text, ...steps) {
    const agent = steps[0]?.agent
    return [
      ...this.prompt(text, agent),
      ...(steps.length > 0 ? steps : [{}]).flatMap((step, index, all) => [
        ...this.step({ ...step, isLast: index === all.length - 1 }),
      ]),
      ...this.idle(),
    ]
  }

  *#call(messageID, tool, input, output, exit = 0) {
    const [part, start] = [{ id: this.fresh('prt'), type: 'tool', tool, callID: this.fresh('call') }, this.clock()]
    yield this.part(messageID, { ...part, state: { status: 'pending', input: {}, raw: '' } })
    yield this.part(messageID, { ...part, state: { status: 'running', input, time: { start } } })
    yield this.part(messageID, { ...part, state: { status: 'running', input, metadata: { output }, time: { start } } })
    const ending =
      output === undefined
        ? { status: 'error', error: `cannot ${JSON.stringify(input)}` }
        : { status: 'completed', output, title: tool, metadata: { output, exit } }
    yield this.part(messageID, { ...part, state: { input, ...ending, time: { start, end: this.clock() } } })
  }
}

/** A clock that moves on by `step` each time it is read. */
export const ticking =
  (now, step = 10) =>
  () =>
    (now += step)

/** The messages that a host would store for these events, as `opencode export` has them. */
export function storedMessages(events) {
  const messages = new Map()
  for (const { type, properties } of events) {
    const { info, part } = properties
    if (type === 'message.updated') messages.set(info.id, { info, parts: messages.get(info.id)?.parts ?? {} })
    if (type === 'message.part.updated') messages.get(part.messageID).parts[part.id] = part
  }
  return [...messages.values()].map(({ info, parts }) => ({ info, parts: Object.values(parts) }))
}

export const exported = (id, messages, directory = '/nowhere/app') =>
  JSON.stringify({ info: { id, directory, title: 'A title', time: { created: 1 } }, messages })
