// The manual's launcher and the command to resume, in each PowerShell that is installed, with stand-ins for the commands.

import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { mkdirSync, realpathSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { test } from 'node:test'

import { createMetricsRuntime } from '../dist/api.js'
import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { readJsonLines, readText, root, scratchFolder, writeFiles } from './support/files.mjs'

const FLAGS = ['-NoProfile', '-NonInteractive', '-ExecutionPolicy', 'Bypass']
const QUIET = { POWERSHELL_TELEMETRY_OPTOUT: '1', POWERSHELL_UPDATECHECK: 'Off' }
const ODD_NAME = "移植 it's ‘$x’ [1]"
const BOM = '\ufeff'

/** It notes how it was called. Like opencode, it trusts `PWD`, and its `run` waits for the end of its input. */
const STAND_IN = `const fs = require('fs'), words = process.argv.slice(2)
  if (words[0] === 'run') fs.readFileSync(0), console.log('完成'), console.error('\\n警告')
  const call = { words, directory: process.env.PWD ?? process.cwd(), batch: process.env.OPENCODE_METRICS_BATCH }
  fs.appendFileSync(__dirname + '/calls', JSON.stringify(call) + '\\n')
  process.exitCode = words[0] === process.env.FAILING ? 1 : 0`
/** npm installs a command as a script that hands on its input, arguments and exit code. */
const SHIM = `${BOM}$words = @("$PSScriptRoot/stand-in.cjs") + $args
  if ($MyInvocation.ExpectingInput) { $input | & $env:NODE $words } else { & $env:NODE $words }
  exit $LASTEXITCODE`

function play(shell, script, variables = {}) {
  const home = realpathSync.native(scratchFolder())
  writeFiles(home, { 'night.ps1': BOM + script, 'bin/calls': '', 'bin/stand-in.cjs': STAND_IN })
  writeFiles(home, { 'bin/opencode.ps1': SHIM, 'bin/opencode-metrics.ps1': SHIM })
  const apps = ['notes', ODD_NAME].map((name) => join(home, 'apps', name))
  for (const app of apps) mkdirSync(app, { recursive: true })
  const PATH = join(home, 'bin') + delimiter + process.env.PATH
  const env = { ...process.env, ...QUIET, PATH, PWD: home, NODE: process.execPath, ...variables }
  const { status } = spawnSync(shell, [...FLAGS, '-File', 'night.ps1'], { cwd: home, env })
  return { status, apps, calls: readText(home, 'bin/calls') ? readJsonLines(home, 'bin/calls') : [] }
}

for (const shell of ['powershell', 'pwsh']) {
  const probe = spawnSync(shell, [...FLAGS, '-Command', '6 * 7'], { env: { ...process.env, ...QUIET } })
  const needsShell = { skip: String(probe.stdout).trim() !== '42' && `needs ${shell}` }

  test(`${shell}: the launcher runs each job in its folder, and ends as the check does`, needsShell, () => {
    const [, launcher] = /```powershell\r?\n(.*?)```/s.exec(readText(root, 'docs/guard.md'))
    const { status, apps, calls } = play(shell, launcher, { FAILING: 'check' })
    const steps = ['doctor', 'doctor', 'run', 'run', 'summary', 'check']
    assert.deepEqual([status, calls.map(({ words }) => words[0])], [1, steps])
    assert.deepEqual(
      calls.slice(2, 4).map(({ words, directory }) => [words, directory]),
      apps.map((app) => [['run', 'Port this app to HarmonyOS'], app]),
    )
    assert.deepEqual(calls[4].words, ['summary', '--batch', calls[2].batch])
    for (const app of apps) assert.deepEqual(readText(`${app}.log`).trim().split(/\s+/).toSorted(), ['完成', '警告'])

    const unready = play(shell, launcher, { FAILING: 'doctor' })
    assert.deepEqual([unready.status, unready.calls.length], [1, 1])
    const missing = play(shell, launcher.replaceAll('opencode-metrics', 'not-installed'))
    assert.deepEqual([missing.status, missing.calls], [1, []])
  })

  test(`${shell}: the command to resume enters the job's folder, or runs nothing`, needsShell, async () => {
    const command = new Command()
    const drive = realpathSync.native(scratchFolder())
    mkdirSync(join(drive, ODD_NAME))
    const runtime = createMetricsRuntime({ dirs: command.dirs })
    const session = new Session('ses_1', { directory: `Q:\\${ODD_NAME}` })
    for (const event of [...session.create(), ...session.prompt('go'), ...session.step({ isOpen: true })])
      runtime.event({ event })
    await runtime.dispose()
    const [{ resume }] = (await command.json('summary')).latest

    const { calls } = play(shell, `New-PSDrive Q FileSystem $env:DRIVE; ${resume}`, { DRIVE: drive })
    assert.deepEqual(calls, [{ words: ['run', '--session', 'ses_1', 'Go on'], directory: join(drive, ODD_NAME) }])
    assert.deepEqual(play(shell, resume).calls, [])
  })
}
