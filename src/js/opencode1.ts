// The bridge to opencode 1.x.

import type { Feed } from './feed.js'
import { requestHooks1 } from './requests.js'
import { DONE, guarded, start } from './start.js'
import type { Loose } from './wire.js'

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
  const { deltas } = feed
  const requestHooks = requestHooks1(
    (event) => feed.event(event),
    () => input.client.app.agents(),
  )
  return {
    event: (message: Loose) => {
      try {
        const { event } = message
        if (event.type !== 'message.part.delta') hear(feed, event)
        else if (deltas.push(event) % 1024 === 1) feed.noteDeltas(deltas.length)
      } catch {
        // It was no event.
      }
      return DONE
    },
    ...Object.fromEntries(Object.entries(requestHooks).map(([name, hook]) => [name, guarded(hook)])),
    dispose: async () => feed.dispose(),
  }
}

function hear(feed: Feed, event: Loose): void {
  const { part, info } = event.properties ?? event
  if (!info?.role) return feed.event(event, undefined, part?.time?.end && part.text ? part.id : undefined)
  // A message and its times are all that the host goes on to change, so other events can wait uncopied.
  feed.event({ ...event, properties: { ...event.properties, info: { ...info, time: { ...info.time } } } })
}
