// Work outside the plugin's sight, with real hosts: another agent's run, a server without the plugin, an export.

import assert from 'node:assert/strict'
import { delimiter, join } from 'node:path'
import { describe, test } from 'node:test'

import { assertBilled, assertSound, billedSnapshots, revealed, sceneFor } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { CLI, Command } from '../support/command.mjs'
import { readText, root, scratchFolder, until, writeFiles } from '../support/files.mjs'
import { HOSTS } from '../support/host.mjs'
import { codexTokens } from '../support/transcripts.mjs'

for (const host of HOSTS) {
  describe(`outside work on ${host.name}`, () => {
    test('a codex run is pointed to, and a resumed one is charged what it added', async (t) => {
      const bin = writeFiles(scratchFolder(), {
        codex: `#!/bin/sh\nexec "${process.execPath}" "${join(root, '__test__/support/codex.mjs')}" "$@"\n`,
      })
      const commands = [
        'codex exec thread-one 1000',
        'codex exec thread-two 2000 --json',
        'codex exec thread-one 77 --json',
      ]
      const plays = { delegate: commands.map((command) => ({ delayMs: 100, calls: [host.shell(command)] })) }
      const scene = await sceneFor(t, host, plays, { env: { PATH: bin + delimiter + process.env.PATH } })
      await scene.run('PLAY:delegate')

      const [snapshot] = scene.snapshots()
      const rollout = (id) => join(scene.home, `.codex/sessions/2026/01/02/rollout-${id}.jsonl`)
      assert.deepEqual(
        snapshot.externalRuns.map(({ provider, sessionRef, sessionStatus, tokens }) => [
          provider,
          sessionRef,
          sessionStatus,
          tokens,
        ]),
        [
          ['codex', rollout('thread-one'), 'attributed-single-artifact', codexTokens(1000)],
          ['codex', rollout('thread-two'), 'attributed-stream-json', codexTokens(2000)],
          ['codex', rollout('thread-one'), 'attributed-stream-json', codexTokens(77)],
        ],
      )
      assertBilled([snapshot], revealed(scene))
      assert.doesNotMatch(
        JSON.stringify(snapshot) + readText(scene.base, 'events', `${snapshot.header.sessionId}.log`),
        /PRIVATE/,
      )
    })

    test('attach records a server that has no plugin', async (t) => {
      const plays = {
        job: [
          { reasoning: 'Hm.', text: 'Asking.', calls: [host.shell('true'), host.subagent('general', 'PLAY:child')] },
        ],
      }
      const scene = await sceneFor(t, host, plays, { config: { plugin: [] } })
      const client = await serve(scene)
      const refused = await new Command().run('attach', client.url)
      assert.deepEqual([refused.code, /OPENCODE_SERVER_PASSWORD/.test(refused.err)], [2, true])

      const attached = scene.spawn([CLI, 'attach', client.url], { program: process.execPath })
      await until(
        () => attached.output.includes(`recording opencode ${host.name}`),
        'the connection',
        () => attached.output,
      )
      await client.prompt(await client.create(), 'PLAY:job')
      await billedSnapshots(scene)
      attached.kill('SIGINT')

      assert.equal(await attached.ended, 0)
      assertBilled(scene.snapshots(), revealed(scene))
      const [{ status, steps, subagents, header }] = scene.snapshots()
      assert.deepEqual(
        [status, steps[0].text, subagents.length, header.directory],
        ['completed', 'Asking.', 1, scene.project],
      )
    })

    test('an export imports to the totals that the plugin recorded', async (t) => {
      const plays = {
        job: [
          {
            reasoning: 'Hm.',
            text: 'Asking.',
            calls: [host.shell('exit 2'), host.read('/missing'), host.subagent('general', 'PLAY:child')],
          },
        ],
      }
      const scene = await sceneFor(t, host, plays, { config: { permission: { external_directory: 'allow' } } })
      await scene.run('PLAY:job')
      await scene.run('PLAY:more', '--session', scene.snapshots()[0].header.sessionId)
      const [recorded] = scene.snapshots()
      const exports = scratchFolder()
      for (const id of [recorded.header.sessionId, recorded.subagents[0].sessionId]) {
        const child = scene.spawn(host.isV2 ? ['session', 'export', '--standalone', id] : ['export', id])
        await child.ended
        writeFiles(exports, { [`${id}.json`]: child.printed })
      }

      assert.match(await new Command(scene.home).text('import', exports), /^kept .*the plugin recorded all of it/)
      assert.deepEqual(scene.snapshots(), [recorded])
      const elsewhere = new Command()
      await elsewhere.text('import', exports)
      const imported = await elsewhere.json('export', '--with-text')
      assertSound(imported)
      const essence = ({ totals: { tools: _, ...totals }, rounds, steps, failures, status }) => ({
        totals,
        status,
        prompts: rounds.map(({ userMessage }) => userMessage),
        steps: steps.map((step) => [
          step.id,
          step.text,
          step.reasoning,
          step.finish,
          step.tools.map((call) => [call.tool, call.status, call.exitCode, call.subagentId]),
        ]),
        failures: failures.map(({ kind }) => kind),
      })
      assert.deepEqual(essence(imported), essence(recorded))
    })
  })
}
