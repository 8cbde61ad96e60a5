// Asks the recorder whether a request may leave. This is the only code of ours that a host waits for, or that throws.

import { setTimeout as sleep } from 'node:timers/promises'

import type { GateAnswer } from '../../index.js'
import type { Feed } from './feed.js'
import type { Loose } from './guest.js'

/**
 * Returns the work's deadline, if any, once the request may leave, and throws if it must not. A fault of ours lets it
 * go. `describe` gives nothing for a request that is not this instance's.
 */
export async function passGate(feed: Feed, describe: () => Loose): Promise<number | undefined> {
  const ask = async (): Promise<GateAnswer> => {
    const request = await describe()
    return request ? feed.ask(request) : {}
  }
  for (;;) {
    const { refusal, holdMs, deadline } = await ask().catch((error): GateAnswer => {
      feed.tell(`the limits could not be judged, so a request has left without that: ${error}`)
      return {}
    })
    // 1.x prints an error's stack, which would bury the message.
    if (refusal) throw Object.assign(new Error(refusal), { stack: refusal })
    if (holdMs === undefined) return deadline
    await sleep(holdMs)
  }
}

/** Answers 2.x's `retry` hook, whose pause the host keeps itself. It can also retry what the host would give up on. */
export async function decideRetry(feed: Feed, retry: Loose): Promise<void> {
  const { sessionID, error, attempt } = retry
  const { holdMs } = await feed.ask({ sessionID, error, attempt, mostRetries: 10 })
  if (holdMs !== undefined) retry.decision = { retry: true, delay: holdMs }
}
