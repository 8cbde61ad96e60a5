// The size on disk of a long session whose system prompt changes daily and for each subagent, and of one without requests.

import { statSync } from 'node:fs'

import { Session } from '../../__test__/support/events.mjs'
import { readAll, until } from '../../__test__/support/files.mjs'
import { contenders } from '../contenders.mjs'
import { request1 } from '../request.mjs'
import { bytesIn, directory, dirs, readSnapshot, snapshotPath } from './support.mjs'

const [STEPS_PER_SUBAGENT, STEPS_PER_DAY] = [20, 1000]
const TOOL = ['bash', { command: 'ls' }, 'A line of the output.\n'.repeat(100)]

/** @type {(steps: string, withRequests: string) => Promise<object>} */
export default async function (steps, withRequests) {
  const hooks = await contenders.ours(directory, { dirs })
  const send = async (events) => {
    for (const event of events) await hooks.event({ event })
  }
  const root = new Session('ses_root', { directory })
  await send([...root.create(), ...root.prompt('Go')])
  await hooks['chat.message']()
  let child
  for (let step = 0; step < Number(steps); step++) {
    const turn = step % STEPS_PER_SUBAGENT
    if (turn === 1) child = new Session(`ses_child${step}`, { directory, parentID: root.id })
    if (turn === 1) await send([...child.create(), ...child.prompt('Help')])
    const session = turn === 0 ? root : child
    const [opened, ...rest] = session.step({ tool: TOOL, isLast: turn === 0 || turn === STEPS_PER_SUBAGENT - 1 })
    const messages = 1 + (turn || (step / STEPS_PER_SUBAGENT) % 200)
    const line = `Day ${Math.floor(step / STEPS_PER_DAY)} of ${session.id}`
    await send([opened])
    if (withRequests === 'true')
      for (const [name, input, output] of request1(session.id, 'prompt', messages, line))
        await hooks[name](input, output)
    await send(turn === STEPS_PER_SUBAGENT - 1 ? [...rest, ...child.idle()] : rest)
    // The queue is bounded, and no host is this fast.
    if (step % 500 === 1) await until(() => readAll(dirs.eventsDir).includes(child.id), 'the log to catch up')
  }
  await send(root.idle())
  await until(() => readSnapshot().status === 'completed', 'the snapshot')
  await hooks.dispose()
  const { totals, requests, diagnostics } = readSnapshot()
  if (totals.steps !== Number(steps) || diagnostics.droppedEvents > 0) throw new Error('steps were lost')
  return {
    prompts: requests.systemPrompts.length,
    snapshot: statSync(snapshotPath()).size,
    log: bytesIn(dirs.eventsDir),
  }
}
