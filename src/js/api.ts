// The programmatic API: record any stream of opencode events.

import { setTimeout as delay } from 'node:timers/promises'

import { Feed } from './feed.js'
import type { MetricsOutput } from './snapshot.js'
import { attempt, type Loose } from './guest.js'

export type * from './snapshot.js'

/** The plugin's options, which `docs/configuration.md` describes, and `onFlush`. */
export interface MetricsOptions {
  enabled?: boolean
  agents?: readonly string[]
  eventLogging?: boolean
  checkpointFlushIntervalMs?: number
  syncSnapshotToWorkspace?: boolean
  dirs?: { metricsDir?: string; eventsDir?: string; logFile?: string }
  countLines?: boolean
  /** Masks secrets before anything is written to disk. It is on unless this is `false`. */
  redact?: boolean
  hangThresholdMs?: number
  batch?: string
  job?: string
  externalAgents?: boolean | { tools?: readonly string[]; roots?: readonly string[] }
  /** By `provider/model` or model, in which `*` stands for any characters. */
  prices?: Record<string, ModelPrice>
  /** The currency that amounts such as `"¥30"` are in. Snapshots stay in USD. */
  currency?: { code: string; perUsd: number }
  /** Gets each session's newest written snapshot. What it throws or rejects with is ignored. */
  onFlush?: (sessionId: string, snapshot: MetricsOutput) => unknown
}

/** A number is in USD. Text may name the option `currency`, as in `"¥30"`. */
export type Money = number | string

/** Per million tokens. An entry has `input` and `output`, or only `cacheLifetimeMs`. */
export interface ModelPrice {
  input?: Money
  output?: Money
  cacheRead?: Money
  cacheWrite?: Money
  /** The last tier that a prompt's tokens are `above` prices the whole request. */
  tiers?: readonly { above: number; input: Money; output: Money; cacheRead?: Money; cacheWrite?: Money }[]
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
  /** Resolves once the recorder has room. A program that replays awaits this between events, and none is dropped. */
  ready(): Promise<void>
  /** True when all is on disk; false when something could not be written, or not in time: by default 2.5 s. */
  flush(options?: { timeoutMs?: number }): boolean
  /** Flushes for the last time. Later events are ignored. */
  dispose(): void
}

export interface MetricsRuntime extends MetricsEngine {
  engine: MetricsEngine
  /** `dispose` flushes the event log. Undefined when `eventLogging` is false. */
  eventLogger: { dispose(): void } | undefined
}

/** Far enough below the queue's 64 MB for any one event to fit. */
const MAX_BACKLOG_BYTES = 4 << 20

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
  const take = intake(feed)
  const engine: MetricsEngine = {
    event: (input) => void (isDisposed || attempt(() => take(input.event, input.at))),
    async ready() {
      while (feed.engine.backlog > MAX_BACKLOG_BYTES) {
        if (isDisposed) return
        await delay(2)
      }
    },
    flush: (limit) => feed.flush((native) => native.flush(limit?.timeoutMs)),
    dispose() {
      if (isDisposed) return
      isDisposed = true
      feed.dispose()
    },
  }
  return { engine, logsEvents: feed.engine.logsEvents }
}

function intake(feed: Feed): (event: Loose, at: unknown) => void {
  let [lastId, lastDelta]: unknown[] = []
  return (event, at) => {
    const { id, properties } = event
    const delta = properties?.part ? undefined : properties?.delta
    // Rust skips an event that comes twice, but can't see a repeated delta inside a join.
    if (delta !== undefined && delta === lastDelta && id !== undefined && id === lastId) return
    lastId = id
    lastDelta = delta
    feed.event(event, Number.isFinite(at) ? (at as number) : undefined)
  }
}
