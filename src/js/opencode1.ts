// The bridge to opencode 1.x.

import { requestHooks1 } from './requests.js'
import { guarded, start } from './start.js'
import type { Loose } from './wire.js'

const DONE = Promise.resolve()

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
  const requestHooks = requestHooks1(
    (event) => feed.event(event),
    () => input.client.app.agents(),
  )
  return {
    // Not async: a promise per delta would cost as much as all the rest.
    event: (message: Loose) => {
      const event = message?.event
      feed.event(event?.type === 'message.updated' ? copyOfMessage(event) : event)
      return DONE
    },
    ...Object.fromEntries(Object.entries(requestHooks).map(([name, hook]) => [name, guarded(hook)])),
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
