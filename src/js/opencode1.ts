// The bridge to opencode 1.x.

import { guarded, start } from './start.js'
import type { Loose } from './wire.js'

/** Requests that the host makes for itself, under the session's id: their agents, and how their prompts open. */
const SIDE_AGENTS = ['title', 'compaction', 'summary']
const SIDE_PROMPT = /^\s*You are a (title generator|context summarization agent)/
const MAX_HELD_PROMPTS = 64
const DONE = Promise.resolve()

interface HeldPrompt {
  sessionID: string
  model: { providerID: string; id: string }
  system: string[]
  isSide: boolean
}

export async function server(input: Loose, options?: unknown): Promise<Record<string, unknown>> {
  const feed = await start({
    directory: input?.directory ?? process.cwd(),
    worktree: input?.worktree,
    // Sessions know which release created them; only the host's own flags say which one runs.
    version: /--user-agent=opencode\/(\S+)/.exec(process.execArgv.join(' '))?.[1],
    options,
    log: (message) => input.client.app.log({ body: { service: 'opencode-metrics', level: 'warn', message } }),
  })
  if (!feed) return {}
  // The system hook doesn't say whose prompt it has; the `chat.params` that follows does.
  let held: HeldPrompt[] = []
  const sent = new Map<string, string[]>()
  return {
    // Not async: a promise per delta would cost as much as all the rest.
    event: (message: Loose) => {
      const event = message?.event
      feed.event(event?.type === 'message.updated' ? copyOfMessage(event) : event)
      return DONE
    },
    'experimental.chat.system.transform': guarded(({ sessionID, model }: Loose, { system }: Loose) => {
      const prompt = {
        sessionID,
        model: { providerID: model.providerID, id: model.id },
        system,
        isSide: SIDE_PROMPT.test(system[0]),
      }
      held = [...held.slice(1 - MAX_HELD_PROMPTS), prompt]
    }),
    'chat.params': guarded(({ sessionID, agent, model }: Loose) => {
      const isSide = SIDE_AGENTS.includes(agent?.name ?? agent)
      const own = held.filter((prompt) => prompt.sessionID === sessionID)
      // A title is made alongside the first step, and its prompt may have been customised.
      const prompt = isSide
        ? (own.find((one) => one.isSide) ?? own.find((one) => one.model.id === model?.id))
        : own.findLast((one) => !one.isSide)
      held = held.filter((one) => one !== prompt)
      if (isSide && (agent?.name ?? agent) !== 'compaction') return
      if (
        prompt &&
        !isSide &&
        isNew(sent, sessionID, [agent?.name ?? agent, prompt.model.providerID, prompt.model.id, ...prompt.system])
      )
        feed.event({ type: 'metrics.system', data: { sessionID, model: prompt.model, system: [...prompt.system] } })
      feed.event({ type: 'metrics.params', data: { sessionID } })
    }),
    dispose: async () => feed.dispose(),
  }
}

/** A message's info is the one thing that the host goes on to change, so all other events can wait uncopied. */
function copyOfMessage(event: Loose): Loose {
  const info = event.properties?.info
  if (!info) return event
  const tokens = info.tokens && { ...info.tokens, cache: { ...info.tokens.cache } }
  return { ...event, properties: { ...event.properties, info: { ...info, tokens, time: { ...info.time } } } }
}

/** The host repeats a session's system prompt before every request, and comparing it costs far less than sending it. */
export function isNew(sent: Map<string, string[]>, sessionID: string, prompt: string[]): boolean {
  const last = sent.get(sessionID)
  if (last?.length === prompt.length && last.every((piece, index) => piece === prompt[index])) return false
  if (sent.size >= MAX_HELD_PROMPTS) sent.clear()
  sent.set(sessionID, prompt)
  return true
}
