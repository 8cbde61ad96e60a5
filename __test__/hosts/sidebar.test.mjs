// The sidebar in both real TUIs, installed by name from the packed tarballs.

import assert from 'node:assert/strict'
import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { after, before, test } from 'node:test'

import { billedSnapshots, revealed, sceneFor } from '../support/checks.mjs'
import { Command } from '../support/command.mjs'
import { NAME } from '../support/consumer.mjs'
import { until, writeFiles } from '../support/files.mjs'
import { HOSTS } from '../support/host.mjs'
import { bill } from '../support/model.mjs'
import { startRegistry } from '../support/registry.mjs'
import { hasTmux, Terminal } from '../support/terminal.mjs'

const FILES = {
  'tui.json': JSON.stringify({ plugin: [NAME] }),
  hvigorw: '#!/bin/sh\necho "> hvigor ERROR: BUILD FAILED in 2 s"\nexit 1\n',
  'emulator.sh': '#!/bin/sh\nuntil [ -e ready ]; do sleep 0.1; done\n',
}

const GRUVBOX_GREY = '2;146;131;116'

const playsFor = (host) => ({
  port: [
    { calls: [host.shell('./hvigorw assembleHap')] },
    { calls: [host.subagent('explore', 'PLAY:child')] },
    { calls: [host.shell('./hvigorw assembleHap --stacktrace')] },
    { lapse: true, calls: [host.shell('echo starting')] },
    { calls: [host.shell('./emulator.sh')] },
  ],
  child: [{ calls: [host.read('hvigorw')] }],
  again: [{ text: 'Still here.' }],
})

const dollars = (usd) => (usd < 0.01 ? 'under \\$0\\.01' : `\\$${usd.toFixed(2)}`)

async function assertFollows(scene, terminal) {
  await terminal.shows(/Metrics/)
  await terminal.shows(/Build +hvigor failed/)
  await terminal.shows(/2 failures in a row/)
  await terminal.shows(/Waiting +(bash|shell), [1-9]\d*s.*\n.* {11}\.\/emulator\.sh/)
  writeFiles(scene.project, { ready: '' })
  const [{ header, subagents }] = await billedSnapshots(scene)
  assert.equal(subagents.length, 1)

  const { cost, tokens } = bill(revealed(scene))
  const context = bill([scene.model.ledger.findLast(({ play }) => play === 'port')]).tokens.total
  const why = await new Command(scene.home).text(
    'why',
    header.sessionId,
    '--json',
    '--metrics-dir',
    join(scene.base, 'metrics'),
  )
  const lost = JSON.parse(why).findings.find(({ kind }) => kind === 'cache-break')
  await terminal.shows(
    new RegExp(`Cost +${dollars(cost)}`),
    new RegExp(`Context +${(context / 1000).toFixed(1)}k of 200k \\(${Math.round(context / 2000)}%\\)`),
    new RegExp(`Cache hit +${((100 * tokens.cacheRead) / (tokens.cacheRead + tokens.input)).toFixed(1)}%`),
    new RegExp(`Lost cache: cause unknown, ${dollars(lost.listCost)}`),
    /^(?![^]*Waiting {4})/,
  )
}

async function assertThemed(terminal) {
  const muted = terminal.colourOf('% used')
  assert.equal(terminal.colourOf('Cache hit'), muted)
  assert.notEqual(terminal.colourOf('hvigor failed'), muted)
  terminal.press('/themes')
  await terminal.shows(/Switch theme/)
  terminal.press('Enter')
  await terminal.shows(/Themes/)
  terminal.press('gruvbox')
  await terminal.shows(/^(?![^]*monokai)[^]*gruvbox/)
  terminal.press('Enter')
  await terminal.shows(/^(?![^]*Themes)/)
  await until(() => terminal.colourOf('Cache hit') === GRUVBOX_GREY)
}

async function assertRestsInChinese(scene, terminal) {
  const cost = new RegExp(`费用 +${dollars(bill(revealed(scene)).cost)}`)
  await terminal.shows(/指标/, cost, /构建 +hvigor 失败/, /缓存失效：原因不明/)
}

function removeCommandAddons(scene) {
  const files = readdirSync(join(scene.home, '.cache'), { recursive: true })
  const addons = files.filter((name) => /opencode-metrics-cli\..*\.node$/.test(name))
  assert.notDeepEqual(addons, [])
  for (const name of addons) rmSync(join(scene.home, '.cache', name))
}

async function assertRecordsWithoutPanel(scene, terminal) {
  await terminal.shows(/% used/, /Done\./)
  terminal.press('PLAY:again')
  await terminal.shows(/PLAY:again/)
  terminal.press('Enter')
  await terminal.shows(/Still here\./)
  await billedSnapshots(scene)
  assert.doesNotMatch(await terminal.shows(/% used/), /Metrics|addon|[Pp]lugin/)
}

let registry
before(async () => (registry = hasTmux ? await startRegistry() : undefined))
after(() => registry?.stop())

for (const host of HOSTS) {
  const skip = !hasTmux && 'tmux is not installed'
  test(
    `${host.name}: the sidebar follows a job to the model's bill, and a broken one costs only itself`,
    { skip },
    async (t) => {
      let terminal
      t.after(() => terminal?.close())
      // Only the server's entry names this folder, so the panel has to find it there.
      const config = { plugin: [[NAME, { dirs: { metricsDir: '~/own/metrics' } }]] }
      const env = { npm_config_registry: registry.url }
      const scene = await sceneFor(t, host, playsFor(host), { config, env, files: FILES, cache: true })
      scene.base = join(scene.home, 'own')
      const open = (flags, variables) => {
        terminal?.close()
        // A host that is killed while it saves its settings leaves a lock, for which the next would wait a minute.
        rmSync(join(scene.home, '.local/state/opencode/locks'), { recursive: true, force: true })
        return (terminal = new Terminal(scene, flags, variables))
      }

      await assertFollows(scene, open(['--prompt', 'PLAY:port']))
      await assertThemed(terminal)
      await assertRestsInChinese(scene, open(['--continue'], { LANG: 'zh_CN.UTF-8' }))
      removeCommandAddons(scene)
      await assertRecordsWithoutPanel(scene, open(['--continue']))
    },
  )
}
