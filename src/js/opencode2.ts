// The bridge to opencode 2.x.

import { appendFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join } from 'node:path'

import type { Feed } from './feed.js'
import { Ownership } from './ownership.js'
import { Scripts } from './scripts.js'
import { guarded, start } from './start.js'
import { type Loose, sessionOf } from './wire.js'

/** How long cleanup lets events that have already arrived be taken in. */
const DRAIN_MS = 200

export async function setup(context: Loose): Promise<(() => Promise<void>) | undefined> {
  // opencode 1.x calls this too, with little in the context.
  if (typeof context?.event?.subscribe !== 'function') return undefined
  const directory = context.location?.directory ?? process.cwd()
  const feed = await start({
    directory,
    worktree: context.location?.project?.directory,
    version: context.app?.version,
    options: context.options,
    log: writeHostLog,
  })
  if (!feed) return undefined
  const ownership = new Ownership(
    (sessionID) => context.session.get({ sessionID }),
    (event) => feed.event(event),
    directory,
  )
  const scripts = new Scripts((event) => feed.event(event))
  const stop = new AbortController()
  const listening = listen(context, stop.signal, async (event) => {
    if (!(await ownership.owns(sessionOf(event), event))) return
    scripts.precede(event)
    feed.event(event)
  })
  await registerHooks(context, feed, ownership, scripts)
  return async () => {
    stop.abort()
    await Promise.race([listening, new Promise((resolve) => setTimeout(resolve, DRAIN_MS).unref())])
    feed.dispose()
  }
}

async function listen(context: Loose, signal: AbortSignal, take: (event: Loose) => Promise<void>): Promise<void> {
  try {
    for await (const event of context.event.subscribe({ signal })) await take(event).catch(() => {})
  } catch {
    // The stream ends this way when the instance is unloaded.
  }
}

async function registerHooks(context: Loose, feed: Feed, ownership: Ownership, scripts: Scripts): Promise<void> {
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
  await register(context.session, 'context', ({ sessionID, model, system }) => {
    const data = {
      sessionID,
      model: { providerID: model.providerID, id: model.id },
      system: system.map((block: Loose) => block.text),
    }
    feed.event({ type: 'metrics.system', data })
  })
  await register(context.session, 'model.request', ({ sessionID, agent, model, kind }) => {
    if (kind === 'primary')
      feed.event({
        type: 'metrics.request',
        data: { sessionID, agent, model: { providerID: model.providerID, id: model.id } },
      })
  })
  await register(context.tool, 'execute.before', (call) => scripts.before(call))
  await register(context.tool, 'execute.after', (call) => scripts.after(call))
}

/** 2.x gives plugins no logger, so this adds a line in its format to its file. */
async function writeHostLog(message: string): Promise<void> {
  const file = join(process.env.XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'opencode', 'log', 'opencode.log')
  await appendFile(file, `timestamp=${new Date().toISOString()} level=WARN message=${JSON.stringify(message)}\n`)
}
