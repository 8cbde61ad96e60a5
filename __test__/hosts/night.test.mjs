// What only real hosts can show of a night: labels on a shared server, and a command that prints or doesn't.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'

import { sceneFor } from '../support/checks.mjs'
import { serve } from '../support/client.mjs'
import { Command } from '../support/command.mjs'
import { until, writeFiles } from '../support/files.mjs'
import { HOSTS } from '../support/host.mjs'

const THRESHOLD_MS = 5000

for (const host of HOSTS) {
  describe(`a night on ${host.name}`, () => {
    test('each session of a server has its own labels, and only a silent command is stuck', async (t) => {
      const waiting = (work) => [{ calls: [host.shell(`until [ -e over ]; do ${work}; sleep 0.3; done`)] }]
      const scene = await sceneFor(t, host, { loud: waiting('date'), quiet: waiting('true') })
      writeFiles(scene.project, {
        '.opencode/opencode-metrics.json': JSON.stringify({ hangThresholdMs: THRESHOLD_MS }),
      })
      const client = await serve(scene)
      const create = async (info) =>
        (
          await (host.isV2
            ? client.call('/api/session', { ...info, location: { directory: scene.project } })
            : client.call('/session', info))
        ).id
      const loud = await create({ metadata: { batch: 'night', job: 'loud', tags: { variant: 'a' } } })
      const quiet = await create({ title: 'Wait [batch=night job=quiet variant=b]' })
      const prompts = [client.prompt(loud, 'PLAY:loud'), client.prompt(quiet, 'PLAY:quiet')]

      const isLong = ({ activity: [doing] }) =>
        doing?.state === 'tool' && Date.now() - doing.since > THRESHOLD_MS + 2000
      const runs = await until(async () => {
        const listed = await new Command(scene.home).json('list', '--batch', 'night', '--sort', 'job')
        return listed.filter(isLong).length === 2 && listed[1].outcome === 'stuck' && listed
      }, 'two long commands, of which the quiet one is stuck')
      writeFiles(scene.project, { over: '' })
      await Promise.all(prompts)
      assert.deepEqual(
        runs.map(({ job, tags, outcome }) => [job, tags, outcome]),
        [
          ['loud', { variant: 'a' }, 'running'],
          ['quiet', { variant: 'b' }, 'stuck'],
        ],
      )
      assert.match(runs[1].reason, /until \[ -e over \].*silent for/)
    })
  })
}
