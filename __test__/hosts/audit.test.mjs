// On both real hosts, waits, builds and migration calls land in the right place with the right value.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'

import { assertBilled, billedSnapshots, endScene, revealed, sceneFor } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { Command } from '../support/command.mjs'
import { readAll, scratchFolder, until, writeFiles } from '../support/files.mjs'
import { HOSTS } from '../support/host.mjs'
import { PROMPT, startMigration } from '../support/migration.mjs'

const WAIT_MS = 700

function assertBetween(value, least, most) {
  assert.ok(value >= least && value <= most, `${value} is not between ${least} and ${most}`)
}

for (const host of HOSTS) {
  describe(`the audit on ${host.name}`, () => {
    test('a late first token, a question, and a subagent that waits for a permission', async (t) => {
      const options = ['Red', 'Blue'].map((label) => ({ label, description: label }))
      const plays = {
        ask: [
          {
            delayMs: WAIT_MS,
            calls: [['question', { questions: [{ question: 'Which colour?', header: 'Colour', options }] }]],
          },
          { calls: [host.subagent('general', 'PLAY:child')] },
        ],
        child: [{ calls: [host.shell('echo allowed')] }],
        refuse: [{ calls: [host.shell('echo refused')] }],
      }
      const scene = await sceneFor(t, host, plays, {
        config: { permission: { bash: 'ask' } },
        files: { '.opencode/opencode-metrics.json': '{"checkpointFlushIntervalMs": 50}' },
      })
      const client = await serve(scene)
      const id = await client.create()
      // The wait is the thing measured: it began before it was seen, and ended before the reply came back.
      const replyAfterWait = async (state, reply) => {
        const pending = await scene.snapshot(({ activity }) => activity.some((doing) => doing.state === state))
        const doing = pending.activity.find((one) => one.state === state)
        await delay(WAIT_MS)
        await reply(doing.sessionId)
        return { pending, doing }
      }

      const prompted = client.prompt(id, 'PLAY:ask')
      const question = await replyAfterWait('question', () => client.answer(id, 'Red'))
      const permission = await replyAfterWait('permission', (child) => client.permit(child, 'once'))
      await prompted
      assert.deepEqual(
        [question.pending.questions[0].outcome, permission.pending.permissions[0].decision, permission.doing.agent],
        ['pending', 'pending', 'general'],
      )
      assert.match(permission.doing.detail, /echo allowed/)

      const [{ steps, subagents, questions, permissions, waitBreakdown }] = await billedSnapshots(scene)
      const [asked, permitted, call] = [questions[0], permissions[0], subagents[0].steps[0].tools[0]]
      assertBetween(steps[0].firstTokenLatency, WAIT_MS - 5, asked.askedAt - steps[0].startTime)
      assertBetween(asked.waitMs, WAIT_MS - 5, steps[1].startTime - asked.askedAt)
      assertBetween(permitted.waitMs, WAIT_MS - 5, subagents[0].steps[0].duration)
      assertBetween(call.waitMs, WAIT_MS - 5, permitted.waitMs)
      assert.deepEqual([asked.questions, asked.outcome], [['Which colour?'], 'replied'])
      assert.deepEqual(
        [permitted.sessionId, permitted.targets, permitted.decision, permitted.callId, permitted.tool],
        [subagents[0].sessionId, ['echo allowed'], 'once', call.callId, call.tool],
      )
      assert.deepEqual(
        [waitBreakdown.total.questionMs, waitBreakdown.total.permissionMs],
        [asked.waitMs, permitted.waitMs],
      )
      assert.ok(waitBreakdown.total.modelWaitMs >= steps[0].firstTokenLatency)

      const refused = client.prompt(id, 'PLAY:refuse')
      await scene.snapshot((snapshot) => snapshot.permissions[1]?.decision === 'pending')
      await client.permit(id, 'reject')
      await refused
      const aborted = await scene.snapshot(({ status }) => status === 'aborted')
      assert.deepEqual(
        [aborted.permissions[1].decision, aborted.steps.at(-1).status, aborted.failures.map(({ kind }) => kind)],
        ['reject', 'aborted', ['step-aborted']],
      )
    })

    test('a subagent that a rule refused leaves a job that needs a look, recorded or imported', async (t) => {
      const plays = {
        ask: [{ calls: [host.subagent('general', 'PLAY:child')] }],
        child: [{ calls: [host.shell('rm -r build')] }],
      }
      const scene = await sceneFor(t, host, plays, {
        config: { permission: { bash: { '*': 'allow', 'rm *': 'deny' } } },
      })
      await scene.run('PLAY:ask')
      const [command, imported] = [new Command(scene.home), ['--metrics-dir', scratchFolder()]]
      await command.text('import', ...imported)
      for (const folder of [[], imported]) {
        const [{ outcome, needsLook, reason }] = (await command.json('summary', ...folder)).latest
        assert.deepEqual([outcome, needsLook], ['done', true])
        assert.match(reason, /^a permission was refused \(\w+: rm -r build\)/)
      }
    })

    test('a migration: a failed then fixed build, droid2hmos over MCP, a plan and lines of code', async (t) => {
      const scene = await startMigration(host)
      t.after(() => endScene(scene))
      await scene.run(PROMPT)

      assertBilled(scene.snapshots(), revealed(scene))
      const [{ builds, fixCycles, codeStats, droid2hmosCalls, failures, planning, steps }] = scene.snapshots()
      assert.deepEqual(
        builds.map(({ tool, result, durationMs, errorCount, errorCodes, moduleMs }) => [
          tool,
          result,
          durationMs,
          errorCount,
          errorCodes,
          moduleMs,
        ]),
        [
          ['hvigor', 'failed', 2300, 1, { 10605008: 1 }, { entry: 120 }],
          ['hvigor', 'success', 4500, 0, {}, { entry: 3200 }],
        ],
      )
      assert.deepEqual(
        fixCycles.map(({ resolved, failedBuilds, tokens }) => [resolved, failedBuilds, tokens.total]),
        [[true, 1, steps[5].tokens.total + steps[6].tokens.total]],
      )
      assert.deepEqual(
        droid2hmosCalls.map(({ status, retry, summary, evidence }) => [status, retry, summary, evidence]),
        [
          ['failed', { kind: 'fix-source' }, 'No mapping for RecyclerView', ['reports/list.json']],
          ['ok', null, 'Converted 2 screens', ['reports/all.json']],
        ],
      )
      assert.deepEqual(
        failures.map(({ kind, tool }) => [kind, tool]),
        [
          ['tool-error', 'read'],
          ['droid2hmos-failed', 'droid2hmos_convert'],
        ],
      )
      assert.deepEqual([planning.writes, planning.total, planning.completionRatio], [2, 2, 1])
      assert.deepEqual(
        [codeStats.etsLines, codeStats.businessCodeLines, codeStats.android, codeStats.complete],
        [9, 9, { kotlinLines: 5, javaLines: 0, xmlLines: 1 }, true],
      )
      assert.deepEqual([codeStats.hvigor.builds, codeStats.hvigor.durationMs, codeStats.hvigor.fixCycles], [2, 6800, 1])
    })

    test("a build whose errors the host cut off is read from the host's file", async (t) => {
      const script = `console.log('1 ERROR: 10505001 ArkTS Compiler Error')
        for (let n = 0; n < 4000; n++) console.log('> hvigor Finished :m' + (n % 2) + ':default@CompileResource... after 1 ms')
        console.log('> hvigor ERROR: BUILD FAILED in 9 s')
        process.exitCode = 1
        const waiting = setInterval(() => require('node:fs').existsSync(process.argv[2] + '.end') && clearInterval(waiting), 20)`
      const turns = [{ calls: [host.shell('node hvigorw.js assembleHap')] }]
      const inBackground = [{ calls: [host.shell('node hvigorw.js assembleApp', { background: true })] }]
      const scene = await sceneFor(t, host, { turns, inBackground }, { files: { 'hvigorw.js': script } })
      const client = await serve(scene)
      const id = await client.create()
      const prompting = client.prompt(id, 'PLAY:turns')
      // 1.x stops reading when the process exits, and on a busy machine loses the rest, from its file too.
      if (!host.isV2)
        await until(() => readAll(scene.home, '.local/share/opencode/tool-output').includes('BUILD FAILED'))
      writeFiles(scene.project, { 'assembleHap.end': '' })
      await prompting
      if (host.isV2) {
        await client.prompt(id, 'PLAY:inBackground')
        writeFiles(scene.project, { 'assembleApp.end': '' })
        // The end of a command in the background wakes the model for a fifth step.
        await scene.snapshot(({ steps }) => steps[4]?.tokens)
      }

      const [{ builds }] = await billedSnapshots(scene)
      assert.deepEqual(
        builds.map(({ errorCount }) => errorCount),
        host.isV2 ? [1, 1] : [1],
      )
      for (const build of builds)
        assert.deepEqual(
          [build.result, build.errorCodes, build.moduleMs],
          ['failed', { 10505001: 1 }, { m0: 2000, m1: 2000 }],
        )
    })
  })
}
