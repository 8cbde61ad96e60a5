// The real Kilo, which stands for the forks of 1.x. The others are in `../forks.test.mjs`.

import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'

import { assertBilled, revealed, sceneFor } from '../support/checks.mjs'
import { Command } from '../support/command.mjs'
import { scratchFolder, writeFiles } from '../support/files.mjs'
import { KILO } from '../support/host.mjs'

const skip = !existsSync(KILO.binary) && 'Kilo is installed on Linux x64 alone'

test(
  'a Kilo job is named, stopped at its limit, resumed as printed, and imported to the same bill',
  { skip },
  async (t) => {
    const plays = {
      job: [{ calls: [KILO.subagent('general', 'PLAY:help')] }, { input: 120_000, calls: [KILO.shell('true')] }],
    }
    const files = { '.opencode/opencode-metrics.json': '{ "batch": "monday" }' }
    const scene = await sceneFor(t, KILO, plays, { files })
    const command = Object.assign(new Command(scene.home), { cwd: scene.project })
    const limit = (maxListCost) =>
      writeFiles(scene.project, { '.kilo/opencode-metrics.json': JSON.stringify({ limits: { maxListCost } }) })

    limit(0.3)
    const job = scene.startRun('PLAY:job', '--auto')
    assert.equal(await job.ended, 1, job.output)
    const [stopped] = await command.json('list')
    assert.deepEqual([stopped.source, stopped.stoppedBy, stopped.batch], ['kilo', 'maxListCost', 'monday'])
    const resume = /restart Kilo, and go on with: (kilo run --session \w+ "Go on")/.exec(job.output)?.[1]
    assert.ok(resume, job.output)
    assert.match(await command.text('summary', '--json'), new RegExp(`&& kilo run --session ${stopped.sessionId} `))

    limit(5)
    scene.env.PATH = `${dirname(KILO.binary)}:${scene.env.PATH}`
    const resumed = scene.spawn(['-c', resume], { program: 'sh' })
    assert.equal(await resumed.ended, 0, resumed.output)
    const [recorded, ...others] = scene.snapshots()
    assert.deepEqual([others, recorded.status, recorded.subagents.length], [[], 'completed', 1])
    assertBilled([recorded], revealed(scene))
    assert.match(await command.text('summary', '--by', 'host'), /kilo 7\.7\.9/)

    const { problems, hosts } = await command.json('doctor')
    assert.deepEqual([problems, hosts], [[], { kilo: join(scene.project, 'kilo.json') }])

    const elsewhere = scratchFolder()
    assert.match(await command.text('import', '--metrics-dir', elsewhere), /^Kilo +1 /m)
    const [imported] = scene.snapshots(elsewhere)
    assertBilled([imported], revealed(scene))
    assert.deepEqual([imported.header.source, imported.header.hostVersion], ['kilo', '7.7.9'])
  },
)
