// A session that a real host ran partly without the plugin.

import assert from 'node:assert/strict'
import { test } from 'node:test'

import { assertBilled, revealed, sceneFor } from '../support/checks.mjs'
import { Command } from '../support/command.mjs'
import { HOSTS } from '../support/host.mjs'

for (const host of HOSTS) {
  test(`on ${host.name}, a run has a gap until import has added the rounds that the plugin missed`, async (t) => {
    const scene = await sceneFor(t, host, { ask: [{ calls: [host.subagent('general', 'PLAY:help')] }] })
    const command = new Command(scene.home)
    const run = (isRecorded, ...words) => {
      scene.addProject('project', isRecorded ? {} : { plugin: [] })
      return scene.run(...words)
    }
    await run(false, 'PLAY:ask')
    await run(true, 'PLAY:second', '--continue')
    await run(false, 'PLAY:third', '--continue')
    await run(true, 'PLAY:fourth', '--continue')
    assert.deepEqual(scene.snapshots()[0].digest.gaps, [{ kind: 'unrecorded', count: 1 }])
    assert.equal((await command.run('check', '--max-cost', '100')).code, 1)

    assert.match(await command.text('import'), /COMPLETED/)
    await run(true, 'PLAY:fifth', '--continue')
    const [snapshot, ...others] = scene.snapshots()
    assert.deepEqual([others, snapshot.digest.gaps, snapshot.rounds.length], [[], [], 5])
    assertBilled([snapshot], revealed(scene))
    await command.text('check', '--max-cost', '100')
  })
}
