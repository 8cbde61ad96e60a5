// A real opencode, with the plugin, ports a tiny Android app against a scripted model: no API key and no network.
// `npm run demo` uses opencode 1.x, and `npm run demo -- 2` uses 2.x.

import { execFileSync } from 'node:child_process'
import { mkdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'

import { CLI } from '../__test__/support/command.mjs'
import { root } from '../__test__/support/files.mjs'
import { HOSTS } from '../__test__/support/host.mjs'
import { PROMPT, startMigration } from '../__test__/support/migration.mjs'

const host = HOSTS[process.argv.includes('2') ? 1 : 0]
const output = join(root, 'target', 'demo')
const dirs = { metricsDir: join(output, 'metrics'), eventsDir: join(output, 'events') }
rmSync(output, { recursive: true, force: true })
mkdirSync(output, { recursive: true })

console.log(`Running opencode ${host.name} through a scripted migration…\n`)
const scene = await startMigration(host, { config: { plugin: [[root, { dirs, job: 'notes-app' }]] } })
try {
  await scene.run(PROMPT)
} finally {
  await scene.stop()
}

const [{ header }] = scene.snapshots(dirs.metricsDir)
const [snapshot, report] = [join(dirs.metricsDir, `${header.sessionId}.json`), join(output, 'report.html')]
execFileSync(process.execPath, [CLI, 'show', snapshot], { stdio: 'inherit' })
execFileSync(process.execPath, [CLI, 'report', snapshot, '--with-text', '-o', report])
console.log(`\nSnapshot: ${snapshot}\nReport:   ${report}`)
