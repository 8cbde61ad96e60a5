// A real opencode, with the plugin, works through two small nights against a scripted model: no API key, no network.
// `npm run demo` uses opencode 1.x, and `npm run demo -- 2` uses 2.x.

import { execFileSync } from 'node:child_process'
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { CLI } from '../__test__/support/command.mjs'
import { readText, root, scratchFolder, until } from '../__test__/support/files.mjs'
import { HOSTS, Scene } from '../__test__/support/host.mjs'
import { ENDLESS_COMMAND, filesOf, LIMITS, nightsOn, RUNAWAY_JOB } from './jobs.mjs'

const host = HOSTS[process.argv.includes('2') ? 1 : 0]
const output = join(root, 'target', 'demo')
const dirs = { metricsDir: join(output, 'metrics'), eventsDir: join(output, 'events') }
rmSync(output, { recursive: true, force: true })
mkdirSync(join(output, '.opencode'), { recursive: true })
// Nobody should wait five minutes for the scripted model's cache to lapse.
const options = { dirs, prices: { 'mock/*': { cacheLifetimeMs: 3000 } } }
writeFileSync(join(output, '.opencode', 'opencode-metrics.json'), JSON.stringify(host.isV2 ? options : { dirs }))
// The shell tool's description names this folder, and would otherwise differ between any two jobs.
const env = { TMPDIR: scratchFolder() }

/** @type {(batch: string, job: string, plays: object) => Promise<void>} */
async function play(batch, job, plays) {
  const config = { plugin: [[root, { dirs, batch, job, limits: LIMITS }]] }
  const scene = await Scene.start(host, plays, { config, env, files: filesOf(batch), cache: true })
  const words = ['PLAY:port Port this app to HarmonyOS 把应用迁移到鸿蒙', '--title', `Port ${job} to HarmonyOS`]
  try {
    if (job === RUNAWAY_JOB) {
      const run = scene.startRun(...words)
      if ((await run.ended) !== 1) throw new Error(`no limit stopped ${job}:\n${run.output}`)
      return
    }
    if (!JSON.stringify(plays).includes(ENDLESS_COMMAND)) return void (await scene.run(...words))
    scene.startRun(...words)
    const isHanging = (/** @type {string} */ name) => readText(dirs.eventsDir, name).includes(ENDLESS_COMMAND)
    await until(
      () =>
        readdirSync(dirs.eventsDir)
          .filter((name) => name.endsWith('.log'))
          .some(isHanging),
      'a command that hangs',
    )
  } finally {
    await scene.stop()
  }
}

/** @type {(line: string) => void} */
function show(line) {
  console.log(`\n$ opencode-metrics ${line}\n`)
  execFileSync(process.execPath, [CLI, ...line.split(' ')], { cwd: output, stdio: 'inherit' })
}

console.log(`opencode ${host.name} is porting five apps, over two scripted nights…`)
for (const [batch, jobs] of Object.entries(nightsOn(host)))
  await Promise.all(Object.entries(jobs).map(([job, plays]) => play(batch, job, plays)))

show('summary --batch tuesday --baseline monday')
show('report --all --batch tuesday --baseline monday --with-text')
show('why --batch tuesday --job notes-app')
