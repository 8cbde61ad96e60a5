import { contenders } from '../contenders.mjs'
import { events, SYSTEM_PROMPT } from '../workload.mjs'
import { directory } from './support.mjs'

/** The hooks that the host calls beside an event. */
function* hookCalls(event) {
  const { info, part, sessionID } = event.properties
  const call = part?.tool && { tool: part.tool, sessionID, callID: part.callID, args: part.state.input }
  if (part?.state?.status === 'running' && !part.state.metadata)
    yield ['tool.execute.before', call, { args: call.args }]
  if (part?.state?.status === 'completed') yield ['tool.execute.after', call, part.state]
  yield ['event', { event }]
  if (info?.role === 'assistant' && !info.finish) {
    const model = { providerID: 'mock', id: 'alpha' }
    yield ['experimental.chat.system.transform', { sessionID, model }, { system: [SYSTEM_PROMPT] }]
    yield ['chat.params', { sessionID, model, agent: 'build' }, {}]
  }
}

/** @type {(hook: string, event: any) => 'deltas' | 'events' | 'hooks'} */
function kindOf(hook, event) {
  if (hook !== 'event') return 'hooks'
  return event.type === 'message.part.delta' ? 'deltas' : 'events'
}

/** One event per millisecond. A plugin's timers run on the host's thread too, so they count as calls. */
export default async function (name, steps) {
  const [calls, plainTimeout] = [{ deltas: [], timers: [], events: [], hooks: [] }, setTimeout]
  const timed = (work) => () => {
    const began = performance.now()
    work()
    calls.timers.push(performance.now() - began)
  }
  globalThis.setTimeout = (work, ms) => plainTimeout(timed(work), ms)
  const hooks = await contenders[name](directory)
  for (const event of events('ses_paced', Number(steps), directory)) {
    await new Promise((resolve) => plainTimeout(resolve, 1))
    for (const [hook, input, output] of hookCalls(event)) {
      if (!hooks[hook]) continue
      const times = calls[kindOf(hook, event)]
      const began = performance.now()
      await hooks[hook](input, output)
      times.push(performance.now() - began)
    }
  }
  const all = Object.values(calls)
    .flat()
    .toSorted((left, right) => left - right)
  const perStep = (times) => times.reduce((sum, ms) => sum + ms, 0) / steps
  const profile = Object.fromEntries(Object.entries(calls).map(([kind, times]) => [kind, perStep(times)]))
  await hooks.dispose?.()
  return { ...profile, msPerStep: perStep(all), p999: all[Math.floor(all.length * 0.999)] }
}
