// What the plugin does on the host's thread for a request alone, handing it to the addon included.

import { setTimeout as delay } from 'node:timers/promises'

import { Session } from '../../__test__/support/events.mjs'
import { contenders, setups } from '../contenders.mjs'
import { models, request1, request2 } from '../request.mjs'
import { Stopwatch } from './stopwatch.mjs'
import { directory, dirs, readSnapshot } from './support.mjs'

const REQUESTS = 12
/** Long enough that every request finds the caches cold, and that a timer it sets off is counted. */
const PAUSE_MS = 270

/** @type {(generation: string, messages: string) => Promise<object>} */
export default async function (generation, messages) {
  const stopwatch = new Stopwatch()
  const session = new Session('ses_request', { directory })
  const hooks = await contenders.ours(directory, { dirs })
  const send = (events) => Promise.all([...events].map((event) => hooks.event({ event })))
  const hook = (name, work) => void (hooks[name] = work)
  const context = { options: { dirs }, location: { directory }, event: { subscribe: () => [] }, model: models }
  const cleanUp = generation === '2' ? await setups.ours({ ...context, session: { hook }, tool: { hook } }) : undefined
  await send([...session.create(), ...session.prompt('Go')])
  await hooks['chat.message']()
  const times = []
  for (let index = 0; index < REQUESTS; index++) {
    await send(session.step({ isOpen: true, deltas: [] }))
    await delay(PAUSE_MS)
    stopwatch.calls.timers.length = 0
    const calls = [
      ...(cleanUp ? request2(session.id, Number(messages)) : request1(session.id, 'prompt', Number(messages))),
    ]
    const began = performance.now()
    for (const [name, input, output] of calls) await hooks[name](input, output)
    const inHooks = performance.now() - began
    await delay(PAUSE_MS)
    times.push(stopwatch.calls.timers.reduce((sum, ms) => sum + ms, inHooks))
  }
  await cleanUp?.()
  await hooks.dispose()
  const { setups: [setup] = [] } = readSnapshot().requests
  if (!setup?.rates || setup.toolset === null || setup.systemPrompt === null) throw new Error('no request was recorded')
  return { first: times[0], median: times.toSorted((left, right) => left - right)[REQUESTS >> 1] }
}
