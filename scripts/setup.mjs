// Installs what a fresh clone lacks, then builds. With --hosts it also installs the real opencode releases,
// with --agents the real Codex, Claude Code and pi, and with --peers what only the benchmark compares with.
// With --debug the build is unoptimised.

import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { npm, root, run } from './shell.mjs'

/** @param {string} folder */
function install(folder) {
  const lock = readFileSync(join(folder, 'package-lock.json'), 'utf8')
  const installed = join(folder, 'node_modules', '.installed-lock')
  if (existsSync(installed) && readFileSync(installed, 'utf8') === lock) return
  // The hosts' lock file doesn't pin every platform's binary, which `npm ci` refuses. Both name their command
  // `opencode`, so neither is linked.
  const command = folder === root ? ['ci'] : ['install', '--no-save', '--no-bin-links']
  npm([...command, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'], { cwd: folder })
  writeFileSync(installed, lock)
}

install(root)
if (process.argv.includes('--hosts')) install(join(root, '__test__', 'hosts'))
if (process.argv.includes('--agents')) install(join(root, '__test__', 'agents'))
if (process.argv.includes('--peers')) install(join(root, 'bench', 'peers'))
// In a process of its own, since it hands every flag that it sees to `napi build`.
run(process.execPath, [join(root, 'scripts', 'build.mjs'), ...process.argv.filter((flag) => flag === '--debug')])
