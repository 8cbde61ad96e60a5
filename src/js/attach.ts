// `opencode-metrics attach`: records a running server from its event stream. The only code that opens a connection.

import { setTimeout as delay } from 'node:timers/promises'

import { createMetricsRuntime, type MetricsOptions } from './api.js'
import { Gaps } from './attach/gaps.js'
import { Ownership } from './ownership.js'
import { Refusal, Server } from './attach/server.js'
import { type Loose, sessionOf } from './wire.js'

const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 15_000

const say = (message: string): boolean => process.stderr.write(`opencode-metrics: ${message}\n`)

/** Runs until a signal comes, and returns the exit code. */
export async function attach(url: string, options: MetricsOptions): Promise<number> {
  const stop = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => stop.abort())
  process.stderr.on('error', () => {})
  const runtime = createMetricsRuntime(options)
  const server = new Server(url, stop.signal)
  const send = (event: Loose): void => runtime.event({ event })
  const ownership = new Ownership((sessionID) => server.session(sessionID), send)
  const gaps = new Gaps(send)

  let exitCode = 0
  let pause = FIRST_PAUSE_MS
  let lastProblem = ''
  while (!stop.signal.aborted) {
    let problem = 'the server ended the stream'
    try {
      const events = await server.connect()
      say(`recording opencode ${server.isV2 ? '2.x' : '1.x'} at ${url}; Ctrl-C ends it`)
      gaps.close()
      lastProblem = ''
      for await (const event of events) {
        // A server that accepts and hangs up at once must not be asked at full speed.
        if (event?.type !== 'server.connected') pause = FIRST_PAUSE_MS
        await ownership.owns(sessionOf(event), event)
        send(event)
        gaps.hear(event)
      }
    } catch (error) {
      problem = describe(error)
      if (error instanceof Refusal) {
        say(`${url}: ${problem}`)
        exitCode = 2
        break
      }
    }
    if (stop.signal.aborted) break
    gaps.open()
    if (problem !== lastProblem) say(`${url}: ${problem}; will keep trying`)
    lastProblem = problem
    await delay(pause, undefined, { signal: stop.signal }).catch(() => {})
    pause = Math.min(pause * 2, LONGEST_PAUSE_MS)
  }

  if (!runtime.flush()) {
    say('not everything could be written: `opencode-metrics doctor` shows the folders and the log')
    exitCode ||= 1
  }
  runtime.dispose()
  return exitCode
}

function describe(error: Loose): string {
  return String(error?.cause?.code ?? error?.cause?.message ?? error?.message ?? error)
}
