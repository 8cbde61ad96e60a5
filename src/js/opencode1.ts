// The bridge to opencode 1.x.

import { guarded, type Loose } from './guest.js'
import { requestHooks1 } from './requests.js'
import { start } from './start.js'

export async function server(input: Loose, options?: unknown): Promise<Record<string, unknown>> {
  const feed = await start({
    directory: input?.directory ?? process.cwd(),
    worktree: input?.worktree,
    // A session names the release that created it, which may be older. Only the host's flags name the one that runs.
    version: /--user-agent=opencode\/(\S+)/.exec(process.execArgv.join(' '))?.[1],
    options,
    log: (message) => input.client.app.log({ body: { service: 'opencode-metrics', level: 'warn', message } }),
  })
  if (!feed) return {}
  const requestHooks = requestHooks1(feed.event, () => input.client.app.agents())
  return {
    event: guarded((message) => feed.event(message.event)),
    ...Object.fromEntries(Object.entries(requestHooks).map(([name, hook]) => [name, guarded(hook)])),
    dispose: async () => feed.dispose(),
  }
}
