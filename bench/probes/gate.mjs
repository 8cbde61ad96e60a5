// Times the hook that asks the gate, in a session with one prompt and very many steps.

import { setTimeout as sleep } from 'node:timers/promises'

import plugin from '../../dist/plugin.js'
import { client, request1 } from '../request.mjs'
import { events } from '../workload.mjs'
import { ID } from './grown.mjs'
import { directory, dirs } from './support.mjs'

const TIMED = 200
const LIMITS = {
  maxListCost: 1e6,
  maxBatchListCost: 1e6,
  maxTokens: 1e15,
  maxDuration: '29d',
  maxWait: '29d',
  maxFailedBuilds: 8,
  maxRepeats: 10,
}

export default async function measure(steps) {
  const hooks = await plugin.server({ directory, client }, { dirs, batch: 'night', limits: LIMITS })
  const [, ...parameters] = [...request1(ID, 'prompt', 0)].at(-1)
  const [times, prompts] = [[], new Set()]
  let done = 0
  for (const event of events(ID, Number(steps) + TIMED)) {
    const { status, info, part } = event.properties
    if (info?.role === 'user') prompts.add(info.id)
    const isLaterPrompt = done > 0 && prompts.has(info?.id ?? part?.messageID)
    if (isLaterPrompt || status?.type === 'idle' || ['session.idle', 'message.part.delta'].includes(event.type))
      continue
    await hooks.event({ event })
    if (!info?.time?.completed) continue
    // Asking now and then keeps the queue short.
    if (++done <= steps && done % 200 !== 0) continue
    const began = performance.now()
    await hooks['chat.params'](...parameters)
    if (done <= steps) continue
    times.push(performance.now() - began)
    await sleep(20)
  }
  await hooks.dispose()
  times.sort((left, right) => left - right)
  return { middle: times[TIMED / 2], slow: times[TIMED * 0.95] }
}
