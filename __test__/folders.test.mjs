// The commands look where the plugin writes, and `doctor` says what stands in the way.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { dirsIn, writeFiles } from './support/files.mjs'
import { Recording } from './support/recording.mjs'

const STARTED = '2026-03-01T22:00:00.000+00:00 INFO [MetricsPlugin] started plugin=0.1.0\n'

test('doctor --strict exits 1 on a problem, and only then', async () => {
  const command = new Command()
  const codes = () =>
    Promise.all(
      [[], ['--strict'], ['--strict', '--json']].map(async (flags) => (await command.run('doctor', ...flags)).code),
    )
  assert.deepEqual(await codes(), [0, 1, 1])
  writeFiles(command.base, { 'log/plugin/20260301.log': STARTED })
  assert.deepEqual(await codes(), [0, 0, 0])
})

test("what was recorded under opencode's desktop app is found", async () => {
  const command = new Command()
  const base = join(command.home, '.config/ai.opencode.desktop/opencode-metrics-plugin')
  writeFiles(base, { 'log/plugin/20260301.log': STARTED })
  const { ok, alsoRead } = await command.json('doctor')
  assert.deepEqual([ok, alsoRead], [true, [join(base, 'metrics')]])

  new Recording({ dirs: dirsIn(base) }).save(new Session('desktop').round('go')).runtime.dispose()
  const listed = async (...flags) => (await command.json('list', ...flags)).map(({ sessionId }) => sessionId)
  assert.deepEqual([await listed(), await listed('--metrics-dir', command.home)], [['desktop'], []])
})
