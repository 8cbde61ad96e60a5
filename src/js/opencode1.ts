// The bridge to opencode 1.x and its forks.

import { passGate } from './gate.js'
import { guarded, type Loose } from './guest.js'
import { interrupt1 } from './interrupts.js'
import { requestHooks1, upcoming1 } from './requests.js'
import { start } from './start.js'

export async function server(input: Loose, options?: unknown): Promise<Record<string, unknown>> {
  const feed = await start({
    directory: input?.directory ?? process.cwd(),
    worktree: input?.worktree,
    options,
    log: (message) => input.client.app.log({ body: { service: 'opencode-metrics', level: 'warn', message } }),
    interrupt: (interrupt) => interrupt1(input.client, interrupt),
  })
  if (!feed) return {}
  const requestHooks = requestHooks1(feed.event, () => input.client.app.agents())
  const noteRequest = guarded(requestHooks['chat.params']!)
  const gatedHooks = {
    'chat.params': async (request: Loose, output: Loose): Promise<void> => {
      await passGate(feed, () => upcoming1(request))
      return noteRequest(request, output)
    },
  }
  return {
    event: guarded((message) => feed.event(message.event)),
    ...Object.fromEntries(Object.entries(requestHooks).map(([name, hook]) => [name, guarded(hook)])),
    ...(feed.engine.isGated && gatedHooks),
    dispose: async () => feed.dispose(),
  }
}
