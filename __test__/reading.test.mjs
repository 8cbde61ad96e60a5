// What the commands read while a session works, and after its files have come to harm.

import assert from 'node:assert/strict'
import { existsSync, readdirSync, renameSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { readJson, until, writeFiles } from './support/files.mjs'
import { Recording } from './support/recording.mjs'

const essence = ({ sessionId, state, cost }) => [sessionId, state, cost]

test('list reads a working session from its live file, which goes when the work ends', async () => {
  const [command, session] = [new Command(), new Session('s')]
  const live = join(command.dirs.metricsDir, '.live', 's.live')
  const recording = new Recording({ dirs: command.dirs, checkpointFlushIntervalMs: 0 })
  recording.save(session.round('one')).send(session.prompt('two'), session.step())
  await until(() => readJson(live).totals.cost === 0.5)
  // Without the log, nothing else knows of the second step.
  renameSync(recording.logPath('s'), join(command.home, 'log'))
  assert.deepEqual((await command.json('list')).map(essence), [['s', 'running', 0.5]])
  recording.save(session.idle())
  assert.deepEqual([existsSync(live), (await command.json('list')).map(essence)], [false, [['s', 'completed', 0.5]]])
})

test('a damaged snapshot is read from its log, and a prune mends it first', async () => {
  const command = new Command()
  const recording = new Recording({ dirs: command.dirs }).save(new Session('s').round('one', {}, {}))
  truncateSync(recording.path('s'), 900)
  assert.deepEqual((await command.json('list')).map(essence), [['s', 'completed', 0.5]])
  assert.match(await command.text('show', 's'), /snapshot is damaged: broken JSON/)
  await command.text('prune', '--older-than', '0s', '--yes')
  assert.deepEqual([recording.read('s').totals.cost, existsSync(recording.logPath('s'))], [0.5, false])
  assert.equal(readdirSync(command.dirs.metricsDir).filter((name) => name.includes('unreadable')).length, 1)

  truncateSync(recording.path('s'), 900)
  const { code, err } = await command.run('show', 's')
  assert.deepEqual([code, /s\.json: broken JSON/.test(err)], [2, true])
})

test('a dead run is still dead after a prune', async () => {
  const [command, session] = [new Command(), new Session('s')]
  const { runtime } = new Recording({ dirs: command.dirs }).save(session.prompt('go'), session.step({ isOpen: true }))
  runtime.dispose()
  await command.text('prune', '--older-than', '0s', '--yes')
  assert.deepEqual(readdirSync(command.dirs.eventsDir), ['.gitignore'])
  assert.deepEqual((await command.json('list', '--status', 'dead')).map(essence), [['s', 'dead', null]])
})

test('lines are counted again only after a call that could have changed them, and not at all if turned off', async () => {
  const { home } = new Command()
  const write = (lines) => writeFiles(home, { 'app/AppScope/a': '', 'app/m/src/main/ets/A.ets': 'a\n'.repeat(lines) })
  const session = new Session('s', { directory: join(write(1), 'app') })
  const recording = new Recording().save(session.create(), session.round('first'))
  await until(() => recording.read('s').codeStats.complete)
  const countsAfter = (...tool) => {
    const before = recording.read('s').codeStats
    recording.save(session.round('next', { tool: [...tool, ''] }))
    return before
  }
  write(2)
  const first = countsAfter('grep', { pattern: 'a' })
  countsAfter('read', { filePath: 'm/src/main/ets/A.ets' })
  countsAfter('bash', { command: 'git status && ls -R 2>&1 | head' })
  assert.deepEqual([countsAfter('bash', { command: 'echo a >> A.ets' }), first.etsLines], [first, 1])
  await until(() => recording.read('s').codeStats.etsLines === 2)

  writeFiles(home, { 'old/gradlew': '', 'old/m/src/main/AndroidManifest.xml': '', 'old/m/src/main/java/A.kt': 'a\n' })
  countsAfter('read', { filePath: '../old/m/src/main/java/A.kt' })
  await until(() => recording.read('s').codeStats.android.kotlinLines === 1)

  const off = new Recording({ countLines: false }).save(session.create(), session.round('first'))
  assert.deepEqual([off.read('s').codeStats.scannedAt, off.read('s').codeStats.complete], [null, false])
})
