// A plugin under a stand-in for opencode 1.x.

import { contenders } from '../contenders.mjs'
import { lengthen, request1 } from '../request.mjs'
import { events } from '../workload.mjs'
import { Stopwatch } from './stopwatch.mjs'
import { directory, dirs } from './support.mjs'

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

/** @type {(hook: string, event: any) => 'deltas' | 'events' | 'hooks'} */
function kindOf(hook, event) {
  if (hook !== 'event') return 'hooks'
  return event.type === 'message.part.delta' ? 'deltas' : 'events'
}

/** @type {(name: string, steps: string, streams: string, paceMs: string, perTick?: string) => Promise<object>} */
export default async function (name, steps, streams, paceMs, perTick = '1') {
  const stopwatch = new Stopwatch()
  const hooks = await contenders[name](directory, { dirs })
  const sessions = Array.from({ length: Number(streams) }, (_, index) =>
    events(`ses_${index}`, steps / streams, directory),
  )
  for await (const event of stopwatch.pace(sessions, Number(paceMs), Number(perTick))) {
    for (const [hook, input, output] of hookCalls(event)) {
      if (!hooks[hook]) continue
      const times = stopwatch.calls[kindOf(hook, event)]
      const began = performance.now()
      // As in the host, events have a call of their own. A shared one slows any plugin that has several hooks.
      await (hook === 'event' ? hooks.event(input) : hooks[hook](input, output))
      times.push(performance.now() - began)
    }
  }
  await hooks.dispose?.()
  return stopwatch.read(Number(steps))
}
