// A plugin under a stand-in for opencode 2.x, which hands out events through an async iterator.

import { setups } from '../contenders.mjs'
import { lengthen, models, request2 } from '../request.mjs'
import { events2 } from '../workload.mjs'
import { Stopwatch } from './stopwatch.mjs'
import { directory, dirs } from './support.mjs'

/** The hooks that the host calls before an event. */
function* hookCalls({ type, data }) {
  const { sessionID, assistantMessageID: messageID, id, input, content, metadata } = data
  const call = { sessionID, messageID, id, tool: 'shell', input }
  if (type === 'session.step.started') yield* request2(sessionID, lengthen(sessionID, 2))
  if (type === 'session.tool.called') yield ['execute.before', call]
  if (type === 'session.tool.success')
    yield ['execute.after', { ...call, status: 'completed', result: { content, metadata } }]
}

/** @type {(name: string, steps: string, streams: string, paceMs: string) => Promise<object>} */
export default async function (name, steps, streams, paceMs) {
  const [stopwatch, hooks] = [new Stopwatch(), {}]
  const [began, ended] = [Promise.withResolvers(), Promise.withResolvers()]
  async function* subscribe() {
    await began.promise
    const sessions = Array.from({ length: Number(streams) }, (_, index) =>
      events2(`ses_${index}`, steps / streams, directory),
    )
    for await (const event of stopwatch.pace(sessions, Number(paceMs))) {
      for (const [hook, data] of hookCalls(event)) {
        const start = performance.now()
        await hooks[hook]?.(data)
        stopwatch.calls.hooks.push(performance.now() - start)
      }
      // The plugin's loop runs until it asks for the next event.
      const start = performance.now()
      yield event
      stopwatch.calls[event.data.delta ? 'deltas' : 'events'].push(performance.now() - start)
    }
    ended.resolve()
  }
  const hook = (key, work) => void (hooks[key] = work)
  const cleanUp = await setups[name]({
    options: { dirs },
    location: { directory },
    event: { subscribe },
    session: { hook, get: async () => ({ location: { directory } }) },
    tool: { hook },
    model: models,
  })
  began.resolve()
  await ended.promise
  await cleanUp?.()
  return stopwatch.read(Number(steps))
}
