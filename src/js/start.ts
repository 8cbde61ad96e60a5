// Starts recording for one plugin instance, or says why it can't.

import { appendFile, mkdir } from 'node:fs/promises'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import type { Interrupt } from '../../index.js'
import { Feed } from './feed.js'
import { hostStart, type Loose } from './guest.js'

export interface Host {
  directory: string
  worktree?: string
  version?: string
  options: Loose
  /** Writes to the host's own log. */
  log(message: string): unknown
  interrupt(interrupt: Interrupt): Promise<unknown>
}

export const STARTED = Symbol.for('opencode-metrics-plugin-lite:started')
const SAID = Symbol.for('opencode-metrics-plugin-lite:no-addon')

/** `undefined` when recording is off or impossible. */
export async function start(host: Host): Promise<Feed | undefined> {
  const tell = (message: string): Promise<unknown> =>
    (async () => host.log(`[MetricsPlugin] ${message}`))().catch(() => {})
  Object.assign(globalThis, { [STARTED]: true })
  try {
    const { directory, worktree, version: hostVersion } = host
    const feed = new Feed(
      { options: JSON.stringify(host.options ?? null), directory, worktree, hostVersion, hostStart: hostStart() },
      ({ notices, interrupts }) => {
        notices.forEach(tell)
        for (const interrupt of interrupts)
          host.interrupt(interrupt).catch((error) => tell(`could not stop ${interrupt.session}: ${error}`))
      },
    )
    return feed.engine.enabled ? feed : undefined
  } catch (error) {
    if (host.options?.enabled === false || SAID in globalThis) return undefined
    Object.assign(globalThis, { [SAID]: true })
    const message = `recording nothing: ${error instanceof Error ? error.message : String(error)}`
    void tell(message)
    await writePluginLog(host, message).catch(() => {})
    return undefined
  }
}

/** Without the addon, Rust can't write the plugin log. So this repeats how `config/folders.rs` finds its folder. */
async function writePluginLog(host: Host, message: string): Promise<void> {
  const { env, platform } = process
  const name = 'opencode-metrics-plugin'
  let base = join(env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), name)
  if (platform === 'darwin') base = join(homedir(), 'Library', 'Logs', name)
  if (platform === 'win32') base = join(env.LOCALAPPDATA || join(homedir(), 'AppData', 'Local'), name, 'Log')
  const logFile = host.options?.dirs?.logFile
  if (typeof logFile === 'string') base = dirname(resolve(host.directory, logFile.replace(/^~(?=[/\\])/, homedir)))
  const now = new Date()
  const file = join(
    base,
    'log',
    'plugin',
    `${now.getFullYear() * 10000 + (now.getMonth() + 1) * 100 + now.getDate()}.log`,
  )
  await mkdir(dirname(file), { recursive: true, mode: 0o700 })
  await appendFile(file, `${now.toISOString()} WARN [MetricsPlugin] ${message}\n`, { mode: 0o600 })
}
