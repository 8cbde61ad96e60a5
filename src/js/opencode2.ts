// The bridge to opencode 2.x.

import { appendFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join } from 'node:path'

import { loadAddon } from './addon.js'
import type { Feed } from './feed.js'
import { decideRetry, passGate } from './gate.js'
import { attempt, guarded, hostStart, type Loose } from './guest.js'
import { Interrupter2 } from './interrupts.js'
import { Ownership } from './ownership.js'
import { type Hooks, requestHooks2 } from './requests.js'
import { start, STARTED } from './start.js'

/** How long cleanup lets events that have already arrived be taken in. */
const DRAIN_MS = 200
/** How long 1.x gets to start the plugin in its usual way. */
const START_MS = 2000

export async function setup(context: Loose): Promise<(() => Promise<void>) | undefined> {
  // opencode 1.x calls this too, with no events in the context. If a client uses only its `/api` routes, 1.x never
  // calls `server`, so nothing is recorded and the user must be told.
  if (typeof context?.event?.subscribe !== 'function') {
    if (context?.aisdk && context.options?.enabled !== false) setTimeout(warnUnlessStarted, START_MS).unref()
    return undefined
  }
  const directory = context.location?.directory ?? process.cwd()
  const interrupter = new Interrupter2(context)
  const feed = await start({
    directory,
    worktree: context.location?.project?.directory,
    version: context.app?.version,
    options: context.options,
    log: writeHostLog,
    interrupt: interrupter.interrupt,
  })
  if (!feed) return undefined
  const ownership = new Ownership(directory, (sessionID) => context.session.get({ sessionID }), feed.event)
  const { hooks, loadModels, upcoming } = requestHooks2(feed.event, () => context.model.list())
  const stop = new AbortController()
  const listen = async (): Promise<void> => {
    for await (const event of context.event.subscribe({ signal: stop.signal })) {
      if (event?.type === 'model.updated' && event.location?.directory === directory) loadModels()
      attempt(() => ownership.hear(event))
    }
  }
  // The stream ends with an error when the instance is unloaded.
  const listening = listen().catch(() => {})
  // Hooks run in the order in which they are registered, so a request that is refused is never noted as sent.
  if (feed.engine.isGated) {
    const describe = async (request: Loose) => (await ownership.isOwn(request.sessionID)) !== false && upcoming(request)
    const gate = async (request: Loose): Promise<void> => {
      const deadline = await passGate(feed, () => describe(request))
      if (request?.kind === 'primary') await interrupter.setDeadline(request.sessionID, deadline)
    }
    await (async () => context.session.hook('model.request', gate))().catch((error) =>
      feed.tell(`this opencode lets no request be refused, so the limits are not kept: ${error}`),
    )
    const cannotWait = (error: unknown): void => feed.tell(`cannot wait for a quota: ${error}`)
    const retry = async (failed: Loose): Promise<void> => {
      if (!ownership.isForeign(failed?.sessionID)) await decideRetry(feed, failed).catch(cannotWait)
    }
    await (async () => context.session.hook('retry', retry))().catch(cannotWait)
  }
  await registerHooks(context, feed, ownership, hooks)
  loadModels()
  return async () => {
    stop.abort()
    await Promise.race([listening, new Promise((resolve) => setTimeout(resolve, DRAIN_MS).unref())])
    await ownership.settle(DRAIN_MS)
    feed.dispose()
  }
}

async function registerHooks(context: Loose, feed: Feed, ownership: Ownership, requestHooks: Hooks): Promise<void> {
  const register = async (domain: Loose, name: string, hook: (data: Loose) => void): Promise<void> => {
    try {
      await domain.hook(
        name,
        guarded((data: Loose) => ownership.isForeign(data.sessionID) || hook(data)),
      )
    } catch {
      // Hooks only add detail; a host without this one still has its events.
    }
  }
  for (const [name, hook] of Object.entries(requestHooks)) await register(context.session, name, hook)
  // Only hooks see the calls that a script makes inside `execute`, under the script's own id.
  const scripts = new Set<string>()
  const report = ({ sessionID, messageID, id, tool, input, status, result, error }: Loose): void => {
    if (tool === 'execute') return void (status ? scripts.delete(id) : scripts.add(id))
    if (!scripts.has(id)) return
    const { content, metadata } = result ?? {}
    const end = { status, content, metadata, output: content?.length ? undefined : result?.output }
    const data = { sessionID, messageID, id, tool, input, ...end, error: error && { message: error.message } }
    feed.event({ type: 'metrics.hook.call', data })
  }
  await register(context.tool, 'execute.before', report)
  await register(context.tool, 'execute.after', report)
}

function warnUnlessStarted(): void {
  if (STARTED in globalThis) return
  const advice = 'call an older route, such as GET /session, before using /api/session'
  const data = attempt(() => loadAddon('opencode-metrics').hostDataFolder(hostStart()))
  writeHostLog(`[MetricsPlugin] recording nothing yet: the host sends it no events; ${advice}`, data).catch(() => {})
}

/** 2.x gives plugins no logger, so this adds a line in its format to its file, which needs no addon to find. */
async function writeHostLog(message: string, data?: string): Promise<void> {
  data ??= join(process.env.XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'opencode')
  const file = join(data, 'log', 'opencode.log')
  await appendFile(file, `timestamp=${new Date().toISOString()} level=WARN message=${JSON.stringify(message)}\n`)
}
