// Picks what explains a request's cost out of the hosts' hooks. Their objects hold API keys, so none goes on whole.

import type { Loose } from './wire.js'

type Send = (event: Loose) => void
export type Hooks = Record<string, (input: Loose, output?: Loose) => void>

/** No hook of 1.x sees a whole request. `chat.params` comes last, once other plugins have made their changes. */
export function requestHooks1(send: Send, listAgents: () => Promise<Loose>): Hooks {
  const isNew = changeDetector()
  const [prompts, histories] = [new Held(), new Held()]
  const definitions = new Map<string, Loose>()
  let agents: Loose[] | undefined
  const loadAgents = async () => (agents = [...(await listAgents()).data])
  return {
    'chat.message': () => void (agents ?? loadAgents().catch(ignore)),
    'tool.definition': ({ toolID }, definition) => void definitions.set(toolID, definition),
    'experimental.chat.messages.transform': (_, history) => histories.put(history.messages[0].info.sessionID, history),
    // It doesn't say whose prompt it has, and a title is made alongside the first step.
    'experimental.chat.system.transform': ({ sessionID, model }, { system }) =>
      prompts.put(sessionID, [...(prompts.take(sessionID)?.slice(-1) ?? []), { modelID: model.id, system }]),
    'chat.params': ({ sessionID, agent, model, message }, output) => {
      const kind = agent?.name ?? agent
      if (kind === 'title' || kind === 'summary') return
      const [candidates, history] = [prompts.take(sessionID), histories.take(sessionID)]
      const [data, isStep] = [{ sessionID, model: nameOf(model) }, kind !== 'compaction']
      const texts = isStep && candidates?.flatMap(({ system }: Loose) => system)
      if (texts && isNew(`system ${sessionID}`, [kind, model.providerID, model.id, ...texts]))
        send({ type: 'metrics.system', data: { ...data, candidates } })
      const rules = isStep && agents?.find(({ name }) => name === kind)?.permission
      const descriptions = Array.from(definitions.values(), ({ description }) => description)
      if (rules && descriptions.length > 0 && isNew(`tools ${sessionID}`, [message?.id, ...descriptions])) {
        const tools = pickTools(definitions)
        send({
          type: 'metrics.tools',
          data: { sessionID, tools, rules, switches: message?.tools, apiModel: model.api?.id },
        })
      }
      const variant = message?.model?.variant ?? message?.variant ?? output?.options?.reasoningEffort
      const lengths = isStep ? history?.messages.map(lengthOfMessage) : undefined
      send({ type: 'metrics.params', data: { ...data, kind, variant, catalogue: [entryOf(model)], lengths } })
    },
  }
}

/** 2.x's `context` has the whole request but for its rates. Other plugins may change it until `model.request`. */
export function requestHooks2(send: Send, listModels: () => Promise<Loose>): { hooks: Hooks; loadModels: () => void } {
  const isNew = changeDetector()
  const contexts = new Held()
  let entries: Loose[] = []
  const hooks: Hooks = {
    context: (context) => contexts.put(context.sessionID, context),
    'model.request': ({ sessionID, agent, model, kind }) => {
      if (kind !== 'primary' && kind !== 'compaction') return
      const context = kind === 'primary' ? contexts.take(sessionID) : undefined
      const data = { sessionID, model: nameOf(model) }
      const system = context?.system.map(({ text }: Loose) => text)
      if (system && isNew(`system ${sessionID}`, [agent, model.providerID, model.id, ...system]))
        send({ type: 'metrics.system', data: { ...data, system } })
      const tools = context?.tools && pickTools(Object.entries(context.tools))
      if (tools && isNew(`tools ${sessionID}`, [agent, JSON.stringify(tools)]))
        send({ type: 'metrics.tools', data: { sessionID, tools } })
      const variant = model.variant ?? context?.options?.reasoningEffort
      const [catalogue, lengths] = [
        entries.filter(({ id }) => id === model.id),
        context?.messages?.map(lengthOfMessage),
      ]
      send({ type: 'metrics.request', data: { ...data, agent, kind, variant, catalogue, lengths } })
    },
  }
  const load = async () => (entries = (await listModels()).data.map(entryOf))
  return { hooks, loadModels: () => void load().catch(ignore) }
}

const ignore = (): void => {}
const nameOf = ({ providerID, id }: Loose): Loose => ({ providerID, id })
const entryOf = (model: Loose): Loose => ({ ...nameOf(model), cost: model.cost, contextLimit: model.limit?.context })

function pickTools(tools: Iterable<[string, Loose]>): Loose {
  const pick = ([name, tool]: Loose) => [name, { description: tool.description, input: tool.input ?? tool.jsonSchema }]
  return Object.fromEntries(Array.from(tools, pick))
}

function lengthOfMessage({ parts, content }: Loose): number {
  let length = 0
  for (const { text, input, result, state } of parts ?? content ?? []) {
    length += lengthOf(text) + lengthOf(input ?? state?.input)
    if (!state?.time?.compacted) length += lengthOf(result?.value ?? state?.output ?? state?.error)
  }
  return length
}

function lengthOf(value: Loose): number {
  if (typeof value === 'string') return value.length
  let length = 0
  if (typeof value === 'object' && !ArrayBuffer.isView(value)) for (const key in value) length += lengthOf(value[key])
  return length
}

/** The hosts repeat most of a request, and comparing it costs far less than sending it. */
function changeDetector(): (name: string, pieces: unknown[]) => boolean {
  const latest = new Held()
  return (name, pieces) => {
    const before = latest.take(name)
    latest.put(name, pieces)
    return before?.length !== pieces.length || pieces.some((piece, index) => piece !== before[index])
  }
}

/** Values that wait for a later hook, which may never come. */
class Held extends Map<string, Loose> {
  put(key: string, value: Loose): void {
    if (this.set(key, value).size > 128) this.delete(this.keys().next().value!)
  }

  take(key: string): Loose {
    const value = this.get(key)
    this.delete(key)
    return value
  }
}
