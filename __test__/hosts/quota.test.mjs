// Real hosts meet a spent quota, with and without `quotaWait`, and tell a program of it and of their limits.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'

import { billedSnapshots, revealed, sceneFor } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { CLI } from '../support/command.mjs'
import { until } from '../support/files.mjs'
import { importHistory } from '../support/history.mjs'
import { HOSTS } from '../support/host.mjs'
import { Inbox } from '../support/notices.mjs'

const HOUR = 3_600_000
/** This outlasts 1.x's own retries. Those of 2.x take a minute and a half, so try 100000 to outlast them too. */
const WALL_MS = Number(process.env.QUOTA_WALL_MS ?? 10_000)
const inBeijing = (at) => new Date(at + 8 * HOUR).toISOString().slice(0, 19).replace('T', ' ')

/** GLM's refusal until `length` after the first request. */
function wall(length) {
  let reset
  return {
    status: 429,
    get until() {
      return (reset ??= Math.ceil((Date.now() + length) / 1000) * 1000)
    },
    get message() {
      return `已达到 5 小时的使用上限。您的限额将在 ${inBeijing(this.until)} 重置。`
    },
  }
}

async function start(t, host, turns, options) {
  const inbox = new Inbox()
  const files = { '.opencode/opencode-metrics.json': JSON.stringify({ notify: inbox.program, ...options }) }
  const scene = await sceneFor(t, host, { job: turns }, { files, env: { TZ: 'Asia/Shanghai', LC_ALL: 'C' } })
  const listed = async () => {
    const command = scene.spawn([CLI, 'list', '--json'], { program: process.execPath })
    await command.ended
    return JSON.parse(command.printed)[0]
  }
  return { scene, inbox, listed }
}

const events = (notices) => notices.map(({ event }) => event).toSorted()

describe('a spent quota', { concurrency: 2 }, () => {
  for (const host of HOSTS) {
    const begin = { calls: [host.shell('echo begun')] }

    test(`${host.name} sleeps until the reset, and goes on`, async (t) => {
      const refusal = wall(WALL_MS)
      const options = { quotaWait: '1h', limits: { maxWait: '8s' } }
      const { scene, inbox } = await start(t, host, [refusal, { text: 'Ported.' }], options)
      assert.match(await scene.run('PLAY:job'), /Ported\./)
      const [{ status, quotaHits }] = await billedSnapshots(scene)
      assert.deepEqual([status, scene.model.refusals], ['completed', 1])
      const [{ provider, resetsAt, waitedUntil, isLifted }, ...others] = quotaHits
      assert.deepEqual([provider, resetsAt, isLifted, others], ['mock', refusal.until, true, []])
      assert.ok(waitedUntil >= resetsAt)
      assert.deepEqual(events(await inbox.after('finished')), ['finished', 'quota'])
    })

    test(`${host.name} is not stuck while it waits, and an interrupt ends the wait`, async (t) => {
      const refusal = wall(HOUR)
      const { scene, inbox, listed } = await start(t, host, [begin, refusal], { quotaWait: '6h', hangThresholdMs: 1 })
      const client = await serve(scene)
      const id = await client.create()
      const answered = client.prompt(id, 'PLAY:job')
      await inbox.after('quota')
      // A listing may be two seconds behind.
      const { outcome, reason } = await until(() => listed().then((run) => /quota/.test(run.reason) && run))
      const reset = inBeijing(refusal.until).slice(11, 16)
      assert.deepEqual([outcome, reason], ['running', `quota spent; resets at ${reset}; waiting`])
      // This is the call that Esc makes in the TUI.
      await client.abort(id)
      await answered
      const ended = (await inbox.after('finished')).find(({ event }) => event === 'finished')
      assert.deepEqual([ended.outcome, scene.model.refusals], ['aborted', 1])
      assert.match(ended.reason, /quota spent; resets at/)
    })

    test(`${host.name} meets a 403 that names no reset`, async (t) => {
      const refusal = { status: 403, message: "You've reached your usage limit for this billing cycle." }
      const { scene, inbox, listed } = await start(t, host, [begin, refusal, refusal], { quotaWait: '30s' })
      const code = await scene.startRun('PLAY:job').ended
      await inbox.after('quota')
      const notices = await inbox.after('finished')
      const expected = host.isV2 ? [0, 2, 'done', 'no build was run'] : [1, 1, 'failed', 'quota spent']
      const { outcome, reason } = await listed()
      assert.deepEqual([code, scene.model.refusals, outcome, reason], expected)
      assert.deepEqual(events(notices), ['finished', 'quota'])
      const ended = notices.find(({ event }) => event === 'finished')
      assert.equal(ended.reason, reason)
      if (host.isV2) return
      assert.equal(ended.text, 'project [failed]: quota spent.')
      const [[imported]] = await importHistory(scene, revealed(scene))
      assert.equal(imported.digest.quota.provider, 'mock')
    })

    test(`${host.name} warns once near a limit, and tells of the stop instead of an end`, async (t) => {
      const turn = (input) => ({ input, calls: [host.shell(`echo ${input}`)] })
      const turns = [turn(80_000), turn(1000), turn(30_000)]
      const { scene, inbox } = await start(t, host, turns, { limits: { maxTokens: '100k' } })
      assert.equal(await scene.startRun('PLAY:job').ended, 1)
      await inbox.after('warning')
      const notices = await inbox.after('stopped')
      assert.deepEqual(events(notices), ['stopped', 'warning'])
      for (const { reason } of notices) assert.match(reason, /^it has used .* limit is 100\.0k \(maxTokens\)/)
    })
  }
})
