// The commands look where a real host has made the plugin write.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'

import { sceneFor } from '../support/checks.mjs'
import { CLI } from '../support/command.mjs'
import { root, scratchFolder, writeFiles } from '../support/files.mjs'
import { HOSTS, TITLED } from '../support/host.mjs'

const writingTo = (name) => ({ plugin: [[root, { dirs: { metricsDir: `{env:HOME}/${name}` } }]] })

for (const host of HOSTS) {
  test(`list finds what ${host.name} recorded, with variables and rival entries`, async (t) => {
    // 1.x prefers the custom folder's entry, and 2.x the project's.
    const custom = writeFiles(scratchFolder(), { 'opencode.json': JSON.stringify(writingTo('custom')) })
    const scene = await sceneFor(t, host, {}, { config: writingTo('project'), env: { OPENCODE_CONFIG_DIR: custom } })
    await scene.run('PLAY:found', ...TITLED)

    const [{ header }] = scene.snapshots(join(scene.home, host.isV2 ? 'project' : 'custom'))
    const list = scene.spawn([CLI, 'list', '--json'], { program: process.execPath })
    assert.equal(await list.ended, 0)
    assert.deepEqual(
      JSON.parse(list.printed).map(({ sessionId }) => sessionId),
      [header.sessionId],
    )
  })
}
