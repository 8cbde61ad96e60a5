// Runs the tests of the real Codex, Claude Code and pi, with no network but loopback where the system allows that.

import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'

import { root, run } from './shell.mjs'

/**
 * pi needs Node 22.19. Under an older one, a newer comes from conda-forge if micromamba is there to fetch it.
 * @returns {string}
 */
function recentNode() {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number)
  if (major > 22 || (major === 22 && minor >= 19)) return process.execPath
  const prefix = join(root, '__test__', 'agents', 'node_modules', '.node')
  const node = join(prefix, 'bin', 'node')
  if (existsSync(node)) return node
  if (spawnSync('micromamba', ['--version']).status !== 0) {
    console.error(
      `pi needs Node 22.19 or later, and this is ${process.version}: use a later one, or install micromamba`,
    )
    process.exit(1)
  }
  run('micromamba', ['create', '--quiet', '--yes', '--prefix', prefix, '--channel', 'conda-forge', 'nodejs=22'])
  return node
}

const parameters = ['scripts/test.mjs', ...process.argv.slice(2), join('__test__', 'agents', 'agents.test.mjs')]
process.exitCode = spawnSync(recentNode(), parameters, { cwd: root, stdio: 'inherit' }).status ?? 1
