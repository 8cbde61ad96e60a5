// Runs the Node tests, or the files named, with no network but loopback where the system allows that.
// With --quick it leaves out those that need a host or a browser, and kills fewer processes.

import { readdirSync } from 'node:fs'
import { join } from 'node:path'

import { root, runOffline } from './shell.mjs'

/** @type {(folder: string) => string[]} */
const testsIn = (folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith('.test.mjs'))
    .map((name) => join(folder, name))

const given = process.argv.slice(2).filter((word) => word !== '--quick')
const isQuick = process.argv.includes('--quick')
if (isQuick) process.env.KILLS ??= '12'
const all = isQuick
  ? testsIn('__test__').filter((file) => !file.endsWith('page.test.mjs'))
  : [...testsIn('__test__'), ...testsIn('__test__/hosts')]
const files = given.some((word) => word.endsWith('.mjs')) ? [] : all
process.exitCode = runOffline(['--test', '--test-reporter=spec', '--test-concurrency=2', ...given, ...files])
