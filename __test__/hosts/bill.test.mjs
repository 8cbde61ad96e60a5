// On both real hosts, the snapshot's totals equal what the model billed.

import assert from 'node:assert/strict'
import { readdirSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'

import { startAgent } from '../support/acp.mjs'
import { assertBilled, billedSnapshots, revealed, sceneFor } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { readAll, readText } from '../support/files.mjs'
import { HOSTS, TITLED } from '../support/host.mjs'

for (const host of HOSTS) {
  describe(`the bill on ${host.name}`, () => {
    test('a plain run, with its files', async (t) => {
      const plays = {
        plain: [
          { reasoning: 'Think.', text: 'Running it 你好 🎉', calls: [host.shell('echo hello; exit 3')] },
          { text: 'All done.' },
        ],
      }
      const scene = await sceneFor(t, host, plays, { env: { OPENCODE_METRICS_BATCH: 'night' } })
      assert.doesNotMatch(await scene.run('PLAY:plain'), /metrics/i)

      const [snapshot] = scene.snapshots()
      assertBilled([snapshot], revealed(scene))
      const { header, steps, rounds, status, systemPrompts, totals } = snapshot
      assert.deepEqual(
        [status, header.agent, header.model, header.directory, header.batch, header.job],
        ['completed', 'build', 'mock/alpha', scene.project, 'night', 'project'],
      )
      assert.equal(header.hostVersion, host.isV2 ? '2.2.5' : '1.19.5')
      assert.equal(totals.overhead.tokens === null, !host.isV2)
      assert.deepEqual(
        rounds.map(({ userMessage }) => userMessage),
        ['PLAY:plain'],
      )
      assert.deepEqual(
        steps.map(({ text, reasoning, finish }) => [text, reasoning, finish]),
        [
          ['Running it 你好 🎉', 'Think.', 'tool-calls'],
          ['All done.', '', 'stop'],
        ],
      )
      assert.deepEqual(
        steps[0].tools.map((call) => [call.status, call.exitCode]),
        [['completed', 3]],
      )
      assert.deepEqual(Object.keys(systemPrompts), ['mock/alpha'])
      assert.doesNotMatch(systemPrompts['mock/alpha'], /title generator/)

      assert.doesNotMatch(readAll(scene.home, '.local/share/opencode/log'), /MetricsPlugin/)
      const logs = join(scene.base, 'log/plugin')
      assert.match(
        readText(
          logs,
          readdirSync(logs).find((name) => name.endsWith('.log')),
        ),
        new RegExp(`^\\S+ INFO \\[MetricsPlugin\\] started plugin=\\S+ host=${header.hostVersion} .*config=defaults`),
      )
      for (const file of [`metrics/${header.sessionId}.json`, `events/${header.sessionId}.log`])
        assert.equal(statSync(join(scene.base, file)).mode & 0o077, 0)
    })

    test('nested subagents', async (t) => {
      const plays = {
        top: [{ calls: [host.subagent('general', 'PLAY:middle'), host.subagent('general', 'PLAY:side')] }],
        middle: [{ calls: [host.subagent('general', 'PLAY:bottom')] }],
        bottom: [{ calls: [host.shell('echo deep')] }],
      }
      const config = host.isV2
        ? { experimental: { subagent_depth: 2 }, agent: { general: { permission: { subagent: 'allow' } } } }
        : { subagent_depth: 2, agent: { general: { permission: { task: 'allow' } } } }
      const scene = await sceneFor(t, host, plays, { config })
      await scene.run('PLAY:top')

      assertBilled(scene.snapshots(), revealed(scene))
      const [{ header, subagents }, ...others] = scene.snapshots()
      const bottom = subagents.find(({ parentId }) => parentId !== header.sessionId)
      const middle = subagents.find(({ sessionId }) => sessionId === bottom.parentId)
      assert.deepEqual([others.length, subagents.length, middle.parentId], [0, 3, header.sessionId])
      assert.equal(middle.treeUsage.tokens.total, middle.tokens.total + bottom.tokens.total)
    })

    test('a revert, a compaction and a fork', async (t) => {
      const scene = await sceneFor(t, host, {})
      const client = await serve(scene)
      const id = await client.create()
      for (const prompt of ['PLAY:one', 'PLAY:two']) await client.prompt(id, prompt)
      const before = await scene.snapshot(({ rounds, status }) => rounds.length === 2 && status === 'completed')

      await client.revert(id, before.rounds[1].id)
      await client.prompt(id, 'PLAY:three')
      const [reverted] = await billedSnapshots(scene)
      assert.deepEqual(
        reverted.rounds.map((round) => round.reverted),
        [false, true, false],
      )
      assert.deepEqual(
        reverted.steps.map((step) => step.reverted),
        [false, true, false],
      )

      await client.compact(id)
      const [compacted] = await billedSnapshots(scene)
      assert.deepEqual([compacted.rounds.length, compacted.steps.at(-1).kind], [3, 'compaction'])

      await client.prompt(await client.fork(id), 'PLAY:four')
      const [origin, fork] = await billedSnapshots(scene)
      assert.deepEqual(origin.totals, compacted.totals)
      assert.deepEqual(
        [fork.header.forked, fork.header.forkedFrom, fork.rounds.length, fork.steps.length],
        [true, host.isV2 ? id : null, 1, 1],
      )
    })

    test('a retry, a broken stream and a fatal error', async (t) => {
      // Once it has heard some text, 2.x goes on under a new message id, which an import must not take for another step.
      const cut = () => scene.snapshot(({ steps }) => steps[1]?.text.startsWith('Half'))
      const plays = {
        flaky: [{ status: 429 }, { calls: [host.shell('true')] }, { text: 'Half a', cut }, { text: 'Whole.' }],
        fatal: [{ status: 400 }],
      }
      const scene = await sceneFor(t, host, plays)
      const client = await serve(scene)
      const id = await client.create()
      await client.prompt(id, 'PLAY:flaky')
      const [{ steps, failures, waitBreakdown }] = await billedSnapshots(scene)
      assert.deepEqual([steps.map(({ retries }) => retries), failures], [[1, 1], []])
      assert.ok(waitBreakdown.total.retryMs >= 250, `${waitBreakdown.total.retryMs} ms of back-off`)

      await client.prompt(id, 'PLAY:fatal')
      const failed = await scene.snapshot(({ status }) => status === 'failed')
      assert.deepEqual(
        failed.failures.map(({ kind }) => kind),
        ['step-error'],
      )
      assert.match(failed.failures[0].message, /scripted 400/)
      assert.doesNotMatch(readText(scene.base, 'events', `${id}.log`), /secret-cookie/)
    })

    test('an abort during text, and one during a tool', async (t) => {
      const scene = await sceneFor(t, host, {
        talk: [{ text: 'Half a thought', stall: true }],
        work: [{ calls: [host.shell('sleep 100')] }],
      })
      const client = await serve(scene)
      const id = await client.create()
      await client.prompt(id, 'PLAY:first')
      for (const [play, isReady] of [
        ['talk', ({ steps }) => steps[1]?.text === 'Half a thought'],
        ['work', ({ activity }) => activity[0]?.state === 'tool'],
      ]) {
        const prompted = client.prompt(id, `PLAY:${play}`)
        await scene.snapshot(isReady)
        await client.abort(id)
        await prompted
      }
      const snapshot = await scene.snapshot(
        ({ rounds, failures }) => rounds[2]?.status === 'aborted' && failures.length === 2,
      )
      assertBilled(
        [snapshot],
        revealed(scene).filter(({ play }) => host.isV2 || play !== 'work'),
      )
      assert.deepEqual(
        snapshot.steps.slice(1).map(({ status, finish, text }) => [status, finish, text]),
        [
          ['aborted', '', 'Half a thought'],
          ['aborted', '', ''],
        ],
      )
      assert.deepEqual(
        [snapshot.totals.unreportedSteps, snapshot.steps[2].tools[0].status],
        [host.isV2 ? 1 : 2, 'aborted'],
      )
    })

    test('a resume in a new process, with and without the event log', async (t) => {
      const scene = await sceneFor(t, host, {})
      await scene.run('PLAY:one', ...TITLED)
      const id = scene.snapshots()[0].header.sessionId
      await scene.run('PLAY:two', '--session', id)
      rmSync(join(scene.base, 'events'), { recursive: true })
      await scene.run('PLAY:three', '--session', id)

      assertBilled(scene.snapshots(), revealed(scene))
      assert.deepEqual(
        scene.snapshots()[0].rounds.map(({ userMessage, resumed }) => [userMessage, resumed]),
        [
          ['PLAY:one', false],
          ['PLAY:two', true],
          ['PLAY:three', true],
        ],
      )
      const { steps, requests } = scene.snapshots()[0]
      assert.deepEqual(
        steps.map(({ request }) => [request.setup, request.messages, request.rewrite]),
        [1, 3, 5].map((messages) => [0, messages, null]),
      )
      assert.deepEqual(
        [requests.setups[0].rates.input, requests.toolsets.length, requests.systemPrompts.length],
        [3, 1, 1],
      )
    })

    test('a session that ACP loads into a new process', async (t) => {
      const scene = await sceneFor(t, host, {})
      let sessionId
      for (const text of ['PLAY:one', 'PLAY:two']) {
        const agent = await startAgent(scene, sessionId)
        sessionId = agent.sessionId
        await agent.prompt(text)
        await billedSnapshots(scene)
        await agent.close()
      }
      assert.deepEqual(
        scene.snapshots().map(({ rounds }) => rounds.map(({ resumed }) => resumed)),
        [[false, true]],
      )
    })
  })
}
