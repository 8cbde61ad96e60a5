// The bridge to opencode 1.x.

import { holdDeltas } from './deltas.js'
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
  const { wire } = feed
  const { hold, release } = holdDeltas(wire)
  feed.beforeFlush = release
  function send(event: Loose): void {
    const part = event.properties?.part
    // A part's whole text makes up for its deltas.
    release(part?.time?.end && part.text ? part.id : undefined)
    wire.event(event)
  }
  const requestHooks = requestHooks1(send, () => input.client.app.agents())
  return {
    event: (message: Loose) => {
      try {
        const { event } = message
        if (event.type === 'message.part.delta') hold(event)
        else send(event)
      } catch {
        // It was no event.
      }
      return DONE
    },
    ...Object.fromEntries(Object.entries(requestHooks).map(([name, hook]) => [name, guarded(hook)])),
    dispose: async () => feed.dispose(),
  }
}
