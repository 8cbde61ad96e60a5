// When its ACP client hangs up, opencode 2.x ends without any clean-up. What it has done must be stored by then.

import assert from 'node:assert/strict'
import { test } from 'node:test'

import { startAgent } from '../support/acp.mjs'
import { assertBilled, revealed } from '../support/checks.mjs'
import { Command } from '../support/command.mjs'
import { HOSTS, Scene } from '../support/host.mjs'

const ENDINGS = 20

test(`2.x loses nothing when ACP's input is closed right after an answer, ${ENDINGS} times`, async (t) => {
  const scene = await Scene.start(HOSTS[1], {})
  t.after(() => scene.stop())
  let sessionId
  for (let ending = 0; ending < ENDINGS; ending++) {
    const agent = await startAgent(scene, sessionId)
    sessionId = agent.sessionId
    await agent.prompt('PLAY:one')
    await agent.prompt('PLAY:two')
    await agent.close()
  }

  // A round whose end was lost reads as aborted, and its step has no tokens.
  const run = await new Command(scene.home).json('export', sessionId)
  const completed = Array.from({ length: 2 * ENDINGS }, () => 'completed')
  assert.deepEqual(
    run.rounds.map(({ status }) => status),
    completed,
  )
  assert.deepEqual(
    run.steps.map(({ status, tokens }) => tokens && status),
    completed,
  )
  assertBilled([run], revealed(scene))
})
