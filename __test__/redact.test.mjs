// By default, no file holds a secret, and every figure is as it would be with `"redact": false`.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as pause } from 'node:timers/promises'

import { Command } from './support/command.mjs'
import { Session, ticking } from './support/events.mjs'
import { readJson, scratchFolder } from './support/files.mjs'
import { evaluate, Recording } from './support/recording.mjs'

const TEXT = 'use ghp_LEAKED0123456789abcdef and storePassword: "LEAKED two", 密码：LEAKED。'
const MASKED = 'use [masked] and storePassword: "[masked]", 密码：[masked]。'
const LABELS = { batch: TEXT, job: TEXT, tags: { password: 'LEAKED', ghp_LEAKED0123456789abcdef: 'x', variant: 'b' } }
const MASKED_LABELS = [MASKED, MASKED, { password: '[masked]', '[masked]': 'x', variant: 'b' }]
const FAILED = `1 ERROR: 10505001 ArkTS Compiler Error\nError Message: ${TEXT}\n> hvigor ERROR: BUILD FAILED in 2 s`

/** The text of every file below `folder`, by its path. */
function filesIn(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  const paths = entries.map((entry) => join(entry.parentPath ?? entry.path, entry.name))
  return new Map(paths.map((path) => [path, readFileSync(path, 'utf8')]))
}

/** Deltas are logged one by one, so a secret may be there in pieces. */
function assertNoSecret(folder, ...expected) {
  const files = filesIn(folder)
  for (const [path, text] of files) {
    const deltas = [...text.matchAll(/"delta":"((?:[^"\\]|\\.)*)"/g)].map(([, delta]) => delta).join('')
    assert.doesNotMatch(`${text} ${deltas}`, /LEAK|AKED/, path)
  }
  for (const name of expected)
    assert.ok(
      [...files].some(([path, text]) => name.test(path) && text.includes('[masked]')),
      name,
    )
}

const labelsOf = ({ batch, job, tags }) => [batch, job, tags]

function tell(directory, buildLog) {
  const session = new Session('s', { title: TEXT, directory, clock: ticking(Date.now() - 60_000) })
  const created = session.create()
  created[0].properties.info.metadata = LABELS
  const round = session.round(
    TEXT,
    {
      deltas: TEXT.match(/.{1,4}/g),
      tool: ['bash', { command: 'hvigorw assembleHap -p keyPassword=LEAKED' }, 'cut', 1],
    },
    { tool: ['write', { config: { password: 'LEAKED' } }, TEXT.repeat(100)] },
    { tool: ['read', { filePath: TEXT }] },
  )
  round.find((event) => event.properties.part?.state?.output === 'cut').properties.part.state.metadata.outputPath =
    buildLog
  return [...created, ...round]
}

test('no file holds a secret, the figures are exact, and the log replays to the snapshot', async () => {
  const [command, buildLog] = [new Command(), join(scratchFolder(), 'output')]
  writeFileSync(buildLog, FAILED)
  mkdirSync(join(command.base, 'work/app'), { recursive: true })
  const events = tell(join(command.base, 'work/app'), buildLog)
  const recording = new Recording({ dirs: command.dirs, syncSnapshotToWorkspace: true })
  // Each flush ends the bridge's join, so that every cut between two deltas reaches the recorder.
  for (const event of events) recording.save([event])
  const hasReadBuildLog = ({ builds }) => builds[0].errorCount > 0
  const masked = await recording.saved('s', hasReadBuildLog)
  assertNoSecret(command.base, /metrics.s\.json$/, /s\.log$/, /work.s\.json$/)

  const plain = await new Recording({ redact: false }).send(events).saved('s', hasReadBuildLog)
  const figures = ({ totals, rounds, steps, builds }) => [
    totals,
    rounds[0].promptBytes,
    steps.map(({ tools: [call] }) => [call.callId, call.outputBytes, call.inputBytes, call.resultBytes]),
    builds.map((build) => [build.result, build.errorCodes]),
  ]
  assert.deepEqual(figures(masked), figures(plain))
  assert.deepEqual(
    [masked.header.title, masked.steps[0].text, masked.builds[0].errorCodes],
    [MASKED, MASKED, { 10505001: 1 }],
  )
  assert.deepEqual(labelsOf(masked.header), MASKED_LABELS)

  const live = await command.json('export', 's', '--with-text')
  rmSync(recording.path('s'))
  assert.deepEqual(await command.json('export', 's', '--with-text'), live)
})

test('a kill in the middle of parallel secrets leaves no part of them', async () => {
  const command = new Command()
  const body = `
    const streams = [new Session('s'), new Session('child', { parentID: 's' })].map((session) => [
      ...session.create(),
      ...session.prompt('go'),
      ...session.step({ deltas: ['token', ': LEA', 'KED so far ', 'so good sk-LEAK', 'ED01'], isOpen: true }),
    ])
    for (const index of streams[0].keys()) recording.send(streams.map((stream) => stream[index]))
    setInterval(() => {}, 1000)`
  const child = spawn(process.execPath, evaluate({ options: { dirs: command.dirs } }, body))
  const logged = () => [...filesIn(command.dirs.eventsDir).values()].join('').split('so good').length - 1
  mkdirSync(command.dirs.eventsDir, { recursive: true })
  while (logged() < 2 && child.exitCode === null) await pause(20)
  child.kill('SIGKILL')
  await once(child, 'close')
  assertNoSecret(command.base, /s\.log$/)
  const { steps, subagents } = await command.json('export', 's', '--with-text')
  // The last word is written too if the kill comes late.
  for (const [{ text }] of [steps, subagents[0].steps])
    assert.match(text, /^token: \[masked\] so far so good (\[masked\])?$/)
})

test('an import obeys the option', async () => {
  const [command, file] = [new Command(), join(scratchFolder(), 'export.json')]
  const parts = tell('/app')
  const latest = (pick) => [
    ...new Map(
      parts
        .map(pick)
        .filter(Boolean)
        .map((item) => [item.id, item]),
    ).values(),
  ]
  const [info, ...messages] = latest((event) => event.properties.info)
  const partsOf = ({ id }) => latest((event) => event.properties.part).filter((part) => part.messageID === id)
  writeFileSync(
    file,
    JSON.stringify({ info, messages: messages.map((message) => ({ info: message, parts: partsOf(message) })) }),
  )
  mkdirSync(join(command.home, '.opencode'), { recursive: true })
  writeFileSync(join(command.home, '.opencode/opencode-metrics.json'), JSON.stringify({ dirs: command.dirs }))
  assert.match(await command.text('import', file), /^imported s/)
  assertNoSecret(command.base, /s\.json$/)
  const { header, steps } = readJson(command.dirs.metricsDir, 's.json')
  assert.deepEqual(labelsOf(header), MASKED_LABELS)
  assert.deepEqual([steps[0].text, steps[1].tools[0].outputBytes], [MASKED, 100 * Buffer.byteLength(TEXT)])
  assert.match(await command.text('import', file), /^unchanged s/)
})
