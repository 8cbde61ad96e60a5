// With no options, nothing that a real host makes the plugin write holds a key. The keys here are made up.

import assert from 'node:assert/strict'
import { test } from 'node:test'

import { billedSnapshots, sceneFor } from '../support/checks.mjs'
import { readAll } from '../support/files.mjs'
import { HOSTS } from '../support/host.mjs'

const KEY = 'ghp_LEAKED0123456789abcdef'

for (const host of HOSTS) {
  const play = async (t, options) => {
    const plays = { keys: [{ calls: [host.shell('env | grep DEPLOY_')] }, { text: `I used ${KEY} for it.` }] }
    const files = { '.opencode/opencode-metrics.json': JSON.stringify({ syncSnapshotToWorkspace: true, ...options }) }
    const scene = await sceneFor(t, host, plays, { files, env: { DEPLOY_PASSWORD: 'LEAKED-too' } })
    await scene.run(`PLAY:keys with ${KEY} please`)
    const [snapshot] = await billedSnapshots(scene)
    const texts = [snapshot.rounds[0].userMessage, snapshot.steps[0].tools[0].outputPreview, snapshot.steps[1].text]
    return { scene, texts: texts.join('\n') }
  }

  test(`${host.name} leaves no key from a prompt, a tool or an answer on the disk`, async (t) => {
    const { scene, texts } = await play(t, {})
    assert.match(texts, /with \[masked\] please[^]*DEPLOY_PASSWORD=\[masked\][^]*I used \[masked\] for it\./)
    const copies = scene.snapshots(`${scene.folder}/work`)
    assert.equal(copies.length, 1)
    const log = readAll(scene.base, 'events')
    // Deltas are logged one by one, so a key may be there in pieces.
    const deltas = [...log.matchAll(/"delta":"((?:[^"\\]|\\.)*)"/g)].map(([, delta]) => delta).join('')
    for (const text of [log, deltas, readAll(scene.base, 'log/plugin'), JSON.stringify([scene.snapshots(), copies])])
      assert.doesNotMatch(text, /LEAK|AKED/)
  })

  test(`${host.name} keeps the exact text with "redact": false`, async (t) => {
    const { texts } = await play(t, { redact: false })
    assert.match(texts, new RegExp(`with ${KEY} please[^]*DEPLOY_PASSWORD=LEAKED-too[^]*I used ${KEY} for it`))
  })
}
