// Installs the committed tree from its git URL, which builds it. That needs the registries, so it runs apart from
// the tests, which have no network.

import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

import { assertInstalled } from './support/consumer.mjs'
import { root, scratchFolder, writeFiles } from './support/files.mjs'

const consumer = writeFiles(scratchFolder(), { 'package.json': '{}' })
// Sharing the checkout's compiled dependencies saves minutes.
const env = { ...process.env, CARGO_TARGET_DIR: join(root, 'target') }
execFileSync('npm', ['install', '--no-audit', `git+${pathToFileURL(root)}`], { cwd: consumer, env, stdio: 'inherit' })
await assertInstalled(consumer)
console.log('the git install works')
