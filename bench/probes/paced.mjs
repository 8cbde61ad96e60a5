// A plugin under a stand-in for opencode 1.x, which sends one event at a time with a pause before each.

import { readFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'

import { contenders } from '../contenders.mjs'
import { lengthen, request1 } from '../request.mjs'
import { events } from '../workload.mjs'
import { directory, dirs, readSnapshot } from './support.mjs'

/** The hooks that the host calls beside an event. */
function* hookCalls(event) {
  const { info, part, sessionID } = event.properties
  const call = part?.tool && { tool: part.tool, sessionID, callID: part.callID, args: part.state.input }
  if (part?.state?.status === 'running' && !part.state.metadata)
    yield ['tool.execute.before', call, { args: call.args }]
  if (part?.state?.status === 'completed') yield ['tool.execute.after', call, part.state]
  yield ['event', { event }]
  if (info?.role === 'user') lengthen(sessionID, 1)
  if (info?.role === 'user') yield ['chat.message', { sessionID }, {}]
  if (info?.role === 'assistant' && !info.finish) yield* request1(sessionID, info.parentID, lengthen(sessionID, 1))
}

/** The CPU time so far of the whole process, and of this thread. */
function cpuMs() {
  const { user, system } = process.cpuUsage()
  return [(user + system) / 1e3, Number.parseInt(readFileSync('/proc/thread-self/schedstat', 'utf8')) / 1e6]
}

/** @type {(name: string, steps: string, paceMs: string) => Promise<object>} */
export default async function (name, steps, paceMs) {
  let hostMs = 0
  // A plugin's timers run on the host's thread too.
  const plainTimeout = setTimeout
  const timed = (work) => () => {
    const began = performance.now()
    work()
    hostMs += performance.now() - began
  }
  globalThis.setTimeout = (work, ms) => plainTimeout(timed(work), ms)

  const hooks = await contenders[name](directory, { dirs })
  const before = cpuMs()
  for (const event of events('ses_paced', Number(steps), directory)) {
    await delay(Number(paceMs))
    for (const [hook, input, output] of hookCalls(event)) {
      if (!hooks[hook]) continue
      const began = performance.now()
      // As in the host, events have a call of their own. A shared one slows any plugin that has several hooks.
      await (hook === 'event' ? hooks.event(input) : hooks[hook](input, output))
      hostMs += performance.now() - began
    }
  }
  await hooks.dispose?.()
  const [whole, thread] = cpuMs().map((ms, index) => (ms - before[index]) / steps)
  if (name === 'ours' && readSnapshot().steps.filter(({ tokens, text }) => tokens && text).length !== Number(steps))
    throw new Error('not every step was recorded')
  return { cpuMs: whole, threadCpuMs: thread, hostMs: hostMs / steps }
}
