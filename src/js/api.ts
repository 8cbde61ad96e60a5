// The programmatic API: record any stream of opencode events.

import { Feed } from './feed.js'
import type { MetricsOutput } from './snapshot.js'

export type * from './snapshot.js'

/** The plugin's options, which `docs/configuration.md` describes, and `onFlush`. */
export interface MetricsOptions {
  enabled?: boolean
  agents?: readonly string[]
  eventLogging?: boolean
  checkpointFlushIntervalMs?: number
  syncSnapshotToWorkspace?: boolean
  dirs?: { metricsDir?: string; eventsDir?: string; logFile?: string }
  hangThresholdMs?: number
  batch?: string
  job?: string
  externalAgents?: boolean | { tools?: readonly string[]; roots?: readonly string[] }
  /** By `provider/model` or model, in which `*` stands for any characters. */
  prices?: Record<string, ModelPrice>
  /** Gets each session's newest written snapshot. What it throws or rejects with is ignored. */
  onFlush?: (sessionId: string, snapshot: MetricsOutput) => unknown
}

/** In USD per million tokens. An entry has `input` and `output`, or only `cacheLifetimeMs`. */
export interface ModelPrice {
  input?: number
  output?: number
  cacheRead?: number
  cacheWrite?: number
  /** The last tier that a prompt's tokens are `above` prices the whole request. */
  tiers?: readonly { above: number; input: number; output: number; cacheRead?: number; cacheWrite?: number }[]
  cacheLifetimeMs?: number
}

export interface MetricsEvent {
  /** An opencode 1.x or 2.x event. */
  event: unknown
  /** When it arrived, in epoch milliseconds; by default now. */
  at?: number
}

export interface MetricsEngine {
  /** Queues an event. It never throws or waits. */
  event(input: MetricsEvent): void
  /** True when all is on disk; false when something could not be written, or not within 2.5 s. */
  flush(): boolean
  /** Flushes for the last time. Later events are ignored. */
  dispose(): void
}

export interface MetricsRuntime extends MetricsEngine {
  engine: MetricsEngine
  /** `dispose` flushes the event log. Undefined when `eventLogging` is false. */
  eventLogger: { dispose(): void } | undefined
}

/** Records snapshots and event logs. Throws when an option is invalid. */
export function createMetricsRuntime(options: MetricsOptions = {}): MetricsRuntime {
  const { engine, logsEvents } = open(options)
  return { ...engine, engine, eventLogger: logsEvents ? { dispose: () => void engine.flush() } : undefined }
}

/** Records snapshots alone, without step text. Throws when an option is invalid. */
export function createMetricsEngine(options: MetricsOptions = {}): MetricsEngine {
  return open(options, { eventLogging: false }).engine
}

function open(options: MetricsOptions, overrides?: MetricsOptions): { engine: MetricsEngine; logsEvents: boolean } {
  if (typeof options !== 'object' || options === null || Array.isArray(options))
    throw new TypeError('invalid options: expected an object')
  const { onFlush, ...rest } = { ...options, ...overrides }
  if (onFlush !== undefined && typeof onFlush !== 'function')
    throw new TypeError('invalid option: onFlush: expected a function')
  const notify = async (snapshot: MetricsOutput): Promise<unknown> => onFlush?.(snapshot.header.sessionId, snapshot)
  // A flush inside `onFlush` can bring a newer snapshot of a session whose older one is still waiting here.
  const waiting: string[] = []
  const feed = new Feed({ options: JSON.stringify(rest), wantsSnapshots: onFlush !== undefined }, ({ snapshots }) => {
    waiting.push(...snapshots)
    for (let json = waiting.shift(); json; json = waiting.shift()) notify(JSON.parse(json)).catch(() => {})
  })
  let isDisposed = false
  const engine: MetricsEngine = {
    event(input) {
      if (!isDisposed) feed.event(input?.event, typeof input?.at === 'number' ? input.at : undefined)
    },
    flush: () => feed.flush(),
    dispose() {
      if (isDisposed) return
      isDisposed = true
      feed.dispose()
    },
  }
  return { engine, logsEvents: feed.logsEvents }
}
