// Runs the Node tests, or the files named, with no network but loopback where the system allows that.

import { readdirSync } from 'node:fs'
import { join } from 'node:path'

import { root, runOffline } from './shell.mjs'

/** @type {(folder: string) => string[]} */
const testsIn = (folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith('.test.mjs'))
    .map((name) => join(folder, name))

const given = process.argv.slice(2)
const files = given.some((word) => word.endsWith('.mjs')) ? [] : [...testsIn('__test__'), ...testsIn('__test__/hosts')]
process.exitCode = runOffline(['--test', '--test-reporter=spec', '--test-concurrency=2', ...given, ...files])
