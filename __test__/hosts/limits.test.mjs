// Limits on real hosts. The model's ledger says which requests left.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'

import { sceneFor } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { Command } from '../support/command.mjs'
import { readJson, until, writeFiles } from '../support/files.mjs'
import { HOSTS, Scene } from '../support/host.mjs'
import { bill } from '../support/model.mjs'
import { hasTmux, Terminal } from '../support/terminal.mjs'

const FAILING_BUILD = '#!/bin/sh\necho "> hvigor ERROR: BUILD FAILED in 2 s $1"\nexit 1\n'

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))
const sent = (scene, play) => scene.model.ledger.filter((row) => row.kind === 'primary' && (!play || row.play === play))
const listed = (scene) => new Command(scene.home).json('list')

const configure = (scene, options, project = scene.project) =>
  writeFiles(project, { '.opencode/opencode-metrics.json': JSON.stringify(options) })

/** A scene in which steps may end without usage, so that its store need not add up to the bill. */
async function cutShort(context, host, plays, options) {
  const scene = await Scene.start(host, plays, options)
  context.after(() => scene.stop())
  return scene
}

async function assertRunStops(scene, pattern, ...words) {
  const run = scene.startRun(...words)
  assert.equal(await run.ended, 1, run.output)
  assert.match(run.output, pattern)
  assert.match(run.output, /opencode run --session ses_/)
}

/** The latest run, or the one named, once it reads as stopped by `limit`. */
async function stopped(scene, limit, id) {
  let runs
  const find = async () => (runs = await listed(scene)).find(({ sessionId }) => !id || sessionId === id)
  await until(
    async () => (await find())?.outcome === 'stopped',
    `a stop by ${limit}`,
    () => JSON.stringify(runs),
  )
  const run = await find()
  assert.equal(run.stoppedBy, limit)
  return run
}

for (const host of HOSTS) {
  /** Each of these turns costs a little over 30 cents. */
  const costly = (count) => times(count, (index) => ({ input: 100_000, calls: [host.shell(`echo ${index}`)] }))

  describe(`limits on ${host.name}`, { concurrency: 2 }, () => {
    test('a job stops at its cost, stays stopped after a restart, and goes on when the limit is raised', async (t) => {
      const scene = await sceneFor(t, host, { job: costly(5) })
      configure(scene, { limits: { maxListCost: 0.8 } })
      await assertRunStops(
        scene,
        /it has cost \$0\.9\d at list prices, and its limit is \$0\.80 \(maxListCost\)/,
        'PLAY:job',
      )
      const { sessionId } = await stopped(scene, 'maxListCost')
      await assertRunStops(scene, /Raise limits\.maxListCost/, 'Go on', '--session', sessionId)
      assert.equal(sent(scene).length, 3)

      configure(scene, { limits: { maxListCost: 5 } })
      await scene.run('Go on', '--session', sessionId)
      const [run] = await listed(scene)
      assert.deepEqual([run.outcome, run.stoppedBy, sent(scene).length], ['done', null, 6])
      assert.ok(run.listCost >= bill(sent(scene)).cost - 1e-9)
    })

    test('subagents, builds, loops and waits are stopped, and a healthy job is not', async (t) => {
      const inBackground = ([tool, input]) => [tool, { ...input, background: true }]
      const plays = {
        parallel: [{ calls: times(4, (index) => host.subagent('general', `PLAY:child${index}`)) }],
        ...Object.fromEntries(times(4, (index) => [`child${index}`, costly(9)])),
        background: [{ calls: [inBackground(host.subagent('general', 'PLAY:behind'))] }],
        behind: costly(9),
        builds: times(6, (index) => ({ calls: [host.shell(`sh hvigorw assembleHap ${index}`)] })),
        loop: times(9, () => ({ calls: [host.read('hvigorw')] })),
        silent: [{ text: 'Let me', stall: true }],
        asks: [{ calls: [host.shell('rm -r build')] }],
        healthy: [
          ...times(5, () => ({ calls: [host.shell('sleep 0.1; cat hvigorw')] })),
          { calls: [host.shell('sleep 11; echo "> hvigor BUILD SUCCESSFUL in 11 s"')] },
        ],
      }
      const scene = await cutShort(t, host, plays, {
        files: { hvigorw: FAILING_BUILD },
        config: { permission: { bash: { '*': 'allow', 'rm *': 'ask' } } },
        env: { OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS: '1' },
      })
      configure(scene, { limits: { maxTokens: '500k', maxFailedBuilds: 3, maxRepeats: 4, maxWait: '10s' } })
      const client = await serve(scene)
      const play = async (name, limit) => {
        const id = await client.create()
        await client.prompt(id, `PLAY:${name}`)
        if (limit) await stopped(scene, limit, id)
        return id
      }
      const builds = await play('builds', 'maxFailedBuilds')
      assert.equal(sent(scene, 'builds').length, 3)
      await client.prompt(builds, 'Try again')
      assert.equal(sent(scene, 'builds').length, 6)

      const slow = Promise.all([play('healthy'), play('silent', 'maxWait'), play('asks', 'maxWait')])
      await play('loop', 'maxRepeats')
      await play('background', 'maxTokens')
      const [healthy] = await slow
      await play('parallel', 'maxTokens')

      const counts = ['loop', 'behind', 'parallel', 'asks', 'healthy'].map((name) => sent(scene, name).length)
      assert.deepEqual(counts, [4, 5, 1, 1, 7])
      // The fifth reaches the limit, when three more may be under way.
      const ofChildren = sent(scene).filter((row) => row.play.startsWith('child')).length
      assert.ok(ofChildren >= 5 && ofChildren <= 8, `${ofChildren} requests`)
      assert.equal((await listed(scene)).find(({ sessionId }) => sessionId === healthy).outcome, 'done')
    })

    test('a command that hangs is ended', async (t) => {
      const scene = await cutShort(t, host, { hangs: [{ calls: [host.shell('sleep 100')] }] })
      configure(scene, { limits: { maxDuration: '8s' } })
      await assertRunStops(scene, /limit is 8\.0s \(maxDuration\)/, 'PLAY:hangs')
      await stopped(scene, 'maxDuration')
    })

    test('three processes share the limit of their batch', async (t) => {
      // Each waits for the others, so that all three spend at once.
      const meet = (index) => host.shell(`touch at${index}; until [ -e at0 -a -e at1 -a -e at2 ]; do sleep 0.1; done`)
      const plays = Object.fromEntries(times(3, (index) => [`job${index}`, [{ calls: [meet(index)] }, ...costly(9)]]))
      const scene = await cutShort(t, host, plays, { env: { OPENCODE_METRICS_BATCH: 'night' } })
      configure(scene, { limits: { maxBatchListCost: 2 } })
      const runs = []
      for (const play of Object.keys(plays)) {
        runs.push(assertRunStops(scene, /limit is \$2\.00 \(maxBatchListCost\)/, `PLAY:${play}`))
        // Hosts that start together can trip over each other's database.
        await until(() => sent(scene, play).length > 0)
      }
      await Promise.all(runs)
      // The seventh reaches the limit, when two more may be under way.
      const costlyOnes = sent(scene).length - 3
      assert.ok(costlyOnes >= 7 && costlyOnes <= 9, `${costlyOnes} requests`)
      for (const { sessionId } of await listed(scene)) await stopped(scene, 'maxBatchListCost', sessionId)
    })

    test("a limit that can't be judged refuses the first request", async (t) => {
      const scene = await cutShort(t, host, {})
      const config = readJson(scene.project, 'opencode.json')
      config.provider.mock.models.unheard = { ...config.provider.mock.models.alpha, cost: undefined }
      writeFiles(scene.project, { 'opencode.json': JSON.stringify(config) })
      configure(scene, { limits: { maxListCost: 5 }, agents: ['build'] })
      await assertRunStops(scene, /mock\/unheard has no price.*"prices"/, 'Hello', '--model', 'mock/unheard')
      await stopped(scene, 'maxListCost')
      assert.deepEqual(sent(scene), [])
    })

    test('the TUI says why it stopped', { skip: !hasTmux && 'tmux is not installed' }, async (t) => {
      let terminal
      t.after(() => terminal?.close())
      const plays = { loop: times(5, () => ({ calls: [host.read('a')] })) }
      const scene = await cutShort(t, host, plays, { files: { a: 'unchanged' } })
      configure(scene, { limits: { maxRepeats: 3 } })
      terminal = new Terminal(scene, ['--prompt', 'PLAY:loop'])
      await terminal.shows(/Stopped by opencode-metrics: it has gone round a loop 3 times/)
      assert.equal(sent(scene).length, 3)
    })
  })
}
