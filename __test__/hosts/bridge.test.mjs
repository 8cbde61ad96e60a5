// What the bridge takes for granted of the real hosts, and the rarer ways to drive them.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'

import { assertSound, billedSnapshots, sceneFor } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { readAll, readText, root, scratchFolder, until, writeFiles } from '../support/files.mjs'
import { HOSTS, Scene } from '../support/host.mjs'
import { bill } from '../support/model.mjs'

const [v1, v2] = HOSTS

for (const host of HOSTS) {
  test(`${host.name} changes nothing after delivery that the bridge may hold uncopied`, async (t) => {
    const watcher = writeFiles(scratchFolder(), {
      'package.json': '{ "name": "watcher", "type": "module", "main": "index.js" }',
      'index.js': readText(root, '__test__/support/watcher.mjs'),
    })
    const calls = [host.shell('echo a; sleep 0.1; echo b'), host.write('a.txt', 'x'), host.read('missing')]
    const plays = {
      all: [
        { reasoning: 'Hm', text: 'Let me see', calls },
        { status: 429 },
        { calls: [host.subagent('general', 'PLAY:sub')] },
      ],
    }
    const CHANGES = join(scratchFolder(), 'changes')
    await (await sceneFor(t, host, plays, { config: { plugin: [watcher] }, env: { CHANGES } })).run('PLAY:all')

    const changed = host.isV2 ? [] : ['message.updated/properties/info', 'message.updated/properties/info/time']
    assert.deepEqual(new Set(readText(CHANGES).trim().split('\n')), new Set([...changed, 'watched']))
  })
}

test('a 1.x session that is driven through /api/session is recorded, with an unknown cost', async (t) => {
  const plays = { next: [{ reasoning: 'Hm', text: 'Let me see', calls: [v1.shell('exit 3')] }], bad: [{ status: 400 }] }
  const scene = await sceneFor(t, v1, plays)
  const client = await serve(scene)
  // Without a call to one of its older routes, nothing is recorded.
  await client.call('/session')
  const body = { location: { directory: scene.project }, model: { providerID: 'mock', id: 'alpha' } }
  const { id } = (await client.call('/api/session', body)).data
  for (const [index, text] of ['PLAY:next', 'PLAY:bad'].entries()) {
    await client.call(`/api/session/${id}/prompt`, { prompt: { text } })
    await scene.snapshot(({ status, rounds }) => status !== 'running' && rounds.length > index)
  }

  const [snapshot] = scene.snapshots()
  const { totals, rounds, steps } = snapshot
  assertSound(snapshot)
  assert.deepEqual([totals.tokens, totals.cost], [bill(scene.model.ledger).tokens, null])
  assert.deepEqual(
    rounds.map(({ userMessage, status }) => [userMessage, status]),
    [
      ['PLAY:next', 'completed'],
      ['PLAY:bad', 'failed'],
    ],
  )
  assert.deepEqual([steps[0].reasoning, steps[0].text, steps[0].tools[0].exitCode], ['Hm', 'Let me see', 3])
})

test('with /api/session alone 1.x sends no events, and its log says so', async (t) => {
  const scene = await Scene.start(v1, {})
  t.after(() => scene.stop())
  const client = await serve(scene)
  const body = { location: { directory: scene.project }, model: { providerID: 'mock', id: 'alpha' } }
  const { id } = (await client.call('/api/session', body)).data
  await client.call(`/api/session/${id}/prompt`, { prompt: { text: 'PLAY:unheard' } })
  await until(() => /MetricsPlugin.*recording nothing yet/.test(readAll(scene.home, '.local/share/opencode/log')))
})

test('a 2.x session that moves into a loaded directory is recorded after its old one is unloaded', async (t) => {
  const scene = await sceneFor(t, v2, {})
  const other = scene.addProject('other', {})
  const client = await serve(scene)
  const id = await client.create()
  await client.prompt(await client.create(other), 'PLAY:resident')
  await client.prompt(id, 'PLAY:before')
  await client.call(`/api/session/${id}/move`, { directory: other })
  await client.wait(id)
  await client.call(`/api/debug/location?location[directory]=${encodeURIComponent(scene.project)}`, undefined, 'DELETE')
  await client.prompt(id, 'PLAY:after')

  const moved = (await billedSnapshots(scene)).find(({ header }) => header.sessionId === id)
  assert.deepEqual([moved.rounds.length, moved.header.directory], [2, other])
})
