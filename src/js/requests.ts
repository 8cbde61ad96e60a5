// Picks what explains a request's cost out of the hosts' hooks. The hosts' objects hold API keys, so
// only chosen members are sent.
//
// This code runs too seldom for the runtime to optimise it. It uses plain loops, because there each array method or
// spread costs about 10 µs.

import type { Loose } from './guest.js'

type Send = (event: Loose) => void
export type Hooks = Record<string, (input: Loose, output?: Loose) => void>

interface Requests2 {
  hooks: Hooks
  loadModels(): void
  /** What the gate needs to know of the request that `model.request` announces. */
  upcoming(request: Loose): Promise<Loose>
}

const MAX_SESSIONS = 64

/** No hook of 1.x sees a whole request. `chat.params` comes last, once other plugins have made their changes. */
export function requestHooks1(send: Send, listAgents: () => Promise<Loose>): Hooks {
  const notesOf = notebook()
  const definitions: Record<string, Loose> = Object.create(null)
  let [agents, redefinitions]: [Loose, number] = [undefined, 0]
  const byName = (agent: Loose) => [agent.name, agent]
  const loadAgents = async () => (agents = Object.fromEntries((await listAgents()).data.map(byName)))
  return {
    'chat.message': () => void (agents ?? loadAgents().catch(ignore)),
    'tool.definition': ({ toolID }, tool) => {
      if (definitions[toolID]?.description !== tool.description) redefinitions++
      definitions[toolID] = tool
    },
    'experimental.chat.messages.transform': (_, held) => (notesOf(held.messages[0].info.sessionID).history = held),
    // This hook doesn't name the agent, and the title's request runs beside the first step's. So all prompts are kept.
    'experimental.chat.system.transform': ({ sessionID, model }, { system }) =>
      (notesOf(sessionID).prompts ??= []).push({ modelID: model.id, system }),
    'chat.params': ({ sessionID, agent, model, message }, output) => {
      const kind = agent?.name ?? agent
      if (kind === 'title' || kind === 'summary') return
      const notes = notesOf(sessionID)
      const { prompts, history } = kind === 'compaction' ? ({} as Loose) : notes
      notes.prompts = notes.history = undefined
      // A subagent that works inside this session sends nothing of the session's own prompt or history.
      if (message?.agentID && message.agentID !== 'main' && message.agentID !== sessionID) return
      if (prompts && isNew(notes, 'system', withPrompts([kind, model.providerID, model.id], prompts)))
        send({ type: 'metrics.system', data: { sessionID, model: nameOf(model), candidates: prompts } })
      const rules = history && redefinitions > 0 && agents?.[kind]?.permission
      if (rules && isNew(notes, 'tools', [message?.id, redefinitions])) {
        const [tools, switches] = [pickTools(definitions), message?.tools]
        send({ type: 'metrics.tools', data: { sessionID, tools, rules, switches, apiModel: model.api?.id } })
      }
      const variant = message?.model?.variant ?? message?.variant ?? output?.options?.reasoningEffort
      const speed = output?.options?.serviceTier ?? output?.options?.speed
      const catalogue = [entryOf(model)]
      const lengths = history && lengthsOf(history.messages)
      send({
        type: 'metrics.params',
        data: { sessionID, model: nameOf(model), kind, variant, speed, catalogue, lengths },
      })
    },
  }
}

/** What the gate needs to know of the request that `chat.params` announces. */
export function upcoming1({ sessionID, agent, model }: Loose): Loose {
  const kind = agent?.name ?? agent
  if (kind === 'title' || kind === 'summary') return { sessionID }
  return { sessionID, agent: kind, kind, model: nameOf(model), catalogue: [entryOf(model)], mostRetries: 5 }
}

/** 2.x's `context` has the whole request but for its rates. Other plugins may change it until `model.request`. */
export function requestHooks2(send: Send, listModels: () => Promise<Loose>): Requests2 {
  const notesOf = notebook()
  let entries: Loose[] = []
  const hooks: Hooks = {
    context: (context) => (notesOf(context.sessionID).context = context),
    'model.request': ({ sessionID, agent, model, kind }) => {
      if (kind === 'generate') send({ type: 'metrics.sideRequest', data: { sessionID } })
      if (kind !== 'primary' && kind !== 'compaction') return
      const notes = notesOf(sessionID)
      const context = kind === 'primary' ? notes.context : undefined
      notes.context = undefined
      const system = context?.system.map(({ text }: Loose) => text)
      if (system && isNew(notes, 'system', [agent, model.providerID, model.id, ...system]))
        send({ type: 'metrics.system', data: { sessionID, model: nameOf(model), system } })
      const tools = context?.tools && pickTools(context.tools)
      if (tools && isNew(notes, 'tools', [agent, JSON.stringify(tools)]))
        send({ type: 'metrics.tools', data: { sessionID, tools } })
      const variant = model.variant ?? context?.options?.reasoningEffort
      const speed = context?.options?.serviceTier ?? context?.options?.speed
      const catalogue = entries.filter(({ id }) => id === model.id)
      const lengths = context?.messages && lengthsOf(context.messages)
      send({
        type: 'metrics.request',
        data: { sessionID, model: nameOf(model), agent, kind, variant, speed, catalogue, lengths },
      })
    },
  }
  const load = async () => (entries = (await listModels()).data.map(entryOf))
  const upcoming = async ({ sessionID, agent, model, kind }: Loose): Promise<Loose> => {
    if (kind !== 'primary' && kind !== 'compaction') return { sessionID }
    // Without its entry, a model that has a price would be refused for having none.
    if (!entries.some(({ id, providerID }) => id === model.id && providerID === model.providerID)) await load()
    const catalogue = entries.filter(({ id }) => id === model.id)
    return { sessionID, agent, kind, model: nameOf(model), catalogue, mayOvertake: true }
  }
  return { hooks, loadModels: () => void load().catch(ignore), upcoming }
}

const ignore = (): void => {}
const nameOf = ({ providerID, id }: Loose): Loose => ({ providerID, id })
const entryOf = ({ providerID, id, cost, limit }: Loose): Loose => ({
  providerID,
  id,
  cost,
  contextLimit: limit?.context,
  inputLimit: limit?.input,
  outputLimit: limit?.output,
})

function pickTools(tools: Loose): Loose {
  const pick = ([name, tool]: Loose) => [name, { description: tool.description, input: tool.input ?? tool.jsonSchema }]
  return Object.fromEntries(Object.entries(tools).map(pick))
}

function withPrompts(pieces: unknown[], prompts: Loose[]): unknown[] {
  for (let prompt = 0; prompt < prompts.length; prompt++) {
    const { system } = prompts[prompt]
    for (let index = 0; index < system.length; index++) pieces[pieces.length] = system[index]
  }
  return pieces
}

function lengthsOf(messages: Loose[]): number[] {
  const lengths: number[] = []
  for (let message = 0; message < messages.length; message++) {
    const parts = messages[message].parts ?? messages[message].content ?? []
    let length = 0
    for (let index = 0; index < parts.length; index++) {
      const call = parts[index].state ?? parts[index]
      if (call.text) length += call.text.length
      if (call.input) length += lengthOf(call.input)
      const result = call.output ?? call.result?.value ?? call.error
      if (result && !call.time?.compacted) length += typeof result === 'string' ? result.length : lengthOf(result)
    }
    lengths[message] = length
  }
  return lengths
}

/** The total length of the strings in `object`. An attachment's bytes don't count. */
function lengthOf(object: Loose): number {
  let length = 0
  for (const key in object) {
    const value = object[key]
    if (typeof value === 'string') length += value.length
    else if (typeof value === 'object' && !ArrayBuffer.isView(value)) length += lengthOf(value)
  }
  return length
}

/** The hosts repeat most of a request, and comparing it costs far less than sending it. */
function isNew(notes: Loose, name: string, pieces: unknown[]): boolean {
  const before = notes[name]
  notes[name] = pieces
  if (before?.length !== pieces.length) return true
  for (let index = 0; index < pieces.length; index++) if (pieces[index] !== before[index]) return true
  return false
}

/** Keeps notes on each session between hooks. If a session's notes are evicted, its prompt and tools are sent again. */
function notebook(): (sessionID: string) => Loose {
  const notes = new Map<string, Loose>()
  const begin = (id: string): Loose => {
    if (notes.size === MAX_SESSIONS) notes.delete(notes.keys().next().value!)
    return notes.set(id, {}).get(id)
  }
  return (id) => notes.get(id) ?? begin(id)
}
