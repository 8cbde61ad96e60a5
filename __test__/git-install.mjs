// Installs the committed tree from its git URL as `docs/install.md` says, which builds it. That needs the registries, so it runs apart from
// the tests, which have no network.

import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

import { assertInstalled, NAME } from './support/consumer.mjs'
import { root, scratchFolder, writeFiles } from './support/files.mjs'

const url = `git+${pathToFileURL(root)}`
const manifest = { dependencies: { [NAME]: url }, allowScripts: { [url]: true } }
const consumer = writeFiles(scratchFolder(), { 'package.json': JSON.stringify(manifest) })
// Starting from the checkout's compiled dependencies saves minutes.
const target = scratchFolder()
const compiled = ['release', execFileSync('rustc', ['--print', 'host-tuple'], { encoding: 'utf8' }).trim()]
execFileSync('cp', ['-a', ...compiled.map((name) => join(root, 'target', name)), target])
const env = { ...process.env, CARGO_TARGET_DIR: target, RUSTC_WORKSPACE_WRAPPER: join(root, 'scripts/unoptimised.sh') }
execFileSync('npm', ['install', '--no-audit', '--allow-git=root'], { cwd: consumer, env, stdio: 'inherit' })
await assertInstalled(consumer)
console.log(`the git install works with npm ${execFileSync('npm', ['--version'], { encoding: 'utf8' }).trim()}`)
