// What real hosts do to a plugin: kill it, reload it, quit under it, and configure it badly.

import assert from 'node:assert/strict'
import { execFileSync, spawnSync } from 'node:child_process'
import { cpSync, existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'

import { assertBilled, billedSnapshots, revealed, sceneFor } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { Command } from '../support/command.mjs'
import { readAll, readText, root, scratchFolder, until } from '../support/files.mjs'
import { importHistory } from '../support/history.mjs'
import { HOSTS, killAndWait, TITLED } from '../support/host.mjs'

const [v1, v2] = HOSTS
const hostLog = (scene) => readAll(join(scene.home, '.local/share/opencode/log'))
const logged = (scene, text) =>
  until(() => readAll(join(scene.base, 'events')).includes(text), `"${text}" in the event log`)

for (const host of HOSTS) {
  describe(`the life cycle on ${host.name}`, () => {
    test('SIGKILL during text, a tool and a subagent loses nothing', async (t) => {
      const plays = {
        text: [{ calls: [host.shell('true')] }, { text: 'Unfinished', stall: true }],
        tool: [{ calls: [host.shell('echo BEGUN; sleep 100')] }],
        child: [{ calls: [host.subagent('general', 'PLAY:deep')] }],
        deep: [{ text: 'Underneath', stall: true }],
      }
      const scene = await sceneFor(t, host, plays)
      await scene.run('PLAY:first', ...TITLED)
      const id = scene.snapshots()[0].header.sessionId
      for (const [play, sign] of [
        ['text', 'Unfinished'],
        ['tool', 'sleep 100'],
        ['child', 'Underneath'],
      ]) {
        const child = scene.startRun(`PLAY:${play}`, '--session', id)
        await logged(scene, sign)
        await killAndWait(child)
        assert.deepEqual(
          (await new Command(scene.home).json('list')).map(({ state }) => state),
          ['dead'],
        )
      }
      const [{ resume }] = (await new Command(scene.home).json('summary')).latest
      const launcher = `opencode() { '${host.binary}' "$@" ${host.runFlags.join(' ')}; }`
      const resumed = scene.spawn(['-c', `cd /; ${launcher}; ${resume.replace('Go on', 'PLAY:last')}`], {
        program: 'sh',
      })
      assert.equal(await resumed.ended, 0, resumed.output)

      const [snapshot] = scene.snapshots()
      assert.deepEqual(
        snapshot.rounds.map(({ status }) => status),
        ['completed', 'aborted', 'aborted', 'aborted', 'completed'],
      )
      assert.deepEqual([snapshot.steps[2].text, snapshot.subagents[0].steps[0].text], ['Unfinished', 'Underneath'])
      // Neither host reports a step's usage before its tools end.
      assertBilled(
        [snapshot],
        revealed(scene).filter(({ play }) => play !== 'tool' && play !== 'child'),
      )
    })

    test('an interrupt in the pause before a retry aborts the run, recorded or imported', async (t) => {
      const plays = { job: [{ calls: [host.shell('true')] }, { status: 429, retryAfterMs: 600_000 }] }
      const scene = await sceneFor(t, host, plays)
      const client = await serve(scene)
      const id = await client.create()
      const answered = client.prompt(id, 'PLAY:job')
      await logged(scene, 'scripted 429')
      await client.abort(id)
      await answered

      const [recorded] = await billedSnapshots(scene)
      const [[imported]] = await importHistory(scene, revealed(scene))
      for (const { status, steps } of [recorded, imported]) {
        assert.deepEqual([status, ...steps.map((step) => step.status)], ['aborted', 'completed', 'aborted'])
      }
    })

    test('a config file that does not parse is told to the host, and only figures are kept', async (t) => {
      const scene = await sceneFor(
        t,
        host,
        { private: [{ text: 'CONFIDENTIAL', calls: [host.shell('echo CONFIDENTIAL')] }] },
        { files: { '.opencode/opencode-metrics.json': '{\n"eventLogging": false,,\n}' } },
      )
      await scene.run('PLAY:private CONFIDENTIAL')

      assertBilled(scene.snapshots(), revealed(scene))
      assert.match(hostLog(scene), /MetricsPlugin.*opencode-metrics\.json.*line 2/)
      assert.doesNotMatch(JSON.stringify(scene.snapshots()), /CONFIDENTIAL/)
      assert.ok(!existsSync(join(scene.base, 'events')))
    })

    test('without an addon the host works, and both logs say once what is missing', async (t) => {
      const copy = scratchFolder()
      for (const name of ['package.json', 'dist/plugin.js']) cpSync(join(root, name), join(copy, name))
      const scene = await sceneFor(t, host, {}, { config: { plugin: [copy] } })
      assert.match(await scene.run('PLAY:any', ...TITLED), /Done\./)

      for (const log of [hostLog(scene), readAll(join(scene.base, 'log/plugin'))]) {
        assert.equal(
          log.match(
            new RegExp(`no native addon.*opencode-metrics-plugin-lite-${process.platform}-${process.arch}`, 'g'),
          )?.length,
          1,
        )
      }
    })
  })
}

test('one 2.x server keeps two projects apart, through a reload in mid-step', async (t) => {
  const scene = await sceneFor(t, v2, {
    slow: [{ text: 'Before the reload', calls: [v2.shell('while [ ! -e go ]; do sleep 0.1; done')] }],
  })
  const other = scene.addProject('other', {
    plugin: [[root, { dirs: { metricsDir: 'own/metrics' }, eventLogging: false, job: 'second' }]],
  })
  const client = await serve(scene)
  const [first, second] = [await client.create(), await client.create(other)]
  const prompted = client.prompt(first, 'PLAY:slow')
  await client.prompt(second, 'PLAY:quick')
  await logged(scene, 'while [')
  const starts = () => readAll(scene.base, 'log/plugin').split(`directory=${scene.project}\n`).length - 1
  const reloaded = client.reload()
  await until(() => starts() === 2, 'the plugin to start again')
  execFileSync('touch', [join(scene.project, 'go')])
  await Promise.all([prompted, reloaded])
  await client.prompt(first, 'PLAY:after')

  const both = () => [...scene.snapshots(), ...scene.snapshots(join(other, 'own/metrics'))]
  await until(() => (assertBilled(both(), revealed(scene)), both()[0].status === 'completed'))
  assert.deepEqual(
    both().map(({ header, steps }) => [header.sessionId, header.job, header.textRecorded, steps.length]),
    [
      [first, 'project', true, 3],
      [second, 'second', false, 1],
    ],
  )
  assert.equal(both()[0].steps[0].text, 'Before the reload')
  assert.deepEqual(readdirSync(join(scene.base, 'events')).toSorted(), ['.gitignore', `${first}.log`])
})

const hasTmux = spawnSync('tmux', ['-V']).status === 0

test(
  'quitting the 1.x TUI, whose plugins run in a Worker, ends cleanly',
  { skip: !hasTmux && 'tmux is not installed' },
  async (t) => {
    const scene = await sceneFor(t, v1, {})
    const options = {
      env: { ...scene.env, PWD: scene.project, TERM: 'xterm-256color' },
      cwd: scene.project,
      encoding: 'utf8',
    }
    const tmux = (...words) => spawnSync('tmux', ['-S', join(scene.folder, 'tmux'), ...words], options).stdout
    t.after(() => tmux('kill-server'))
    tmux('new-session', '-d', '-x', '120', '-y', '40', `"${v1.binary}" --prompt PLAY:tui; echo $? > ../exit-code`)
    await until(
      () => tmux('capture-pane', '-p').includes('Done.'),
      'the answer',
      () => tmux('capture-pane', '-p'),
    )
    await billedSnapshots(scene)
    tmux('send-keys', 'C-c')

    assert.equal(await until(() => readText(scene.project, '../exit-code')), '0\n')
    assert.equal(scene.snapshots()[0].status, 'completed')
  },
)
