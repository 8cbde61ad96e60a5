// Runs the tools that the other scripts need, the same way on every platform.

import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const root = dirname(dirname(fileURLToPath(import.meta.url)))

/** @type {(...path: string[]) => any} */
export const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), 'utf8'))

/**
 * Ends this process if the program fails. Its output goes to stderr unless it is captured.
 * @param {string} program
 * @param {string[]} parameters
 * @param {{ cwd?: string, capture?: boolean }} [options]
 */
export function run(program, parameters, { cwd = root, capture = false } = {}) {
  const result = spawnSync(program, parameters, { cwd, encoding: 'utf8', stdio: ['ignore', capture ? 'pipe' : 2, 2] })
  if (result.status === 0) return result.stdout
  console.error(`${program} ${parameters.join(' ')} failed${result.error ? `: ${result.error.message}` : ''}`)
  return process.exit(result.status ?? 1)
}

/**
 * npm is a batch file on Windows, so its script is run directly where npm has said which that is.
 * @type {(parameters: string[], options?: Parameters<typeof run>[2]) => string}
 */
export const npm = (parameters, options) =>
  process.env.npm_execpath?.endsWith('npm-cli.js')
    ? run(process.execPath, [process.env.npm_execpath, ...parameters], options)
    : run('npm', parameters, options)

/** @type {(name: string, command: string, parameters: string[]) => string} */
export const tool = (name, command, parameters) =>
  run(process.execPath, [
    join(root, 'node_modules', name, readJson('node_modules', name, 'package.json').bin[command]),
    ...parameters,
  ])

/**
 * Runs Node in a network namespace that has only loopback, or plainly where none can be made. Returns the exit code.
 * @param {string[]} parameters
 */
export function runOffline(parameters) {
  const isolate = ['-n', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh']
  const canIsolate = spawnSync('unshare', [...isolate, 'true']).status === 0
  const [program, lead] = canIsolate ? ['unshare', [...isolate, process.execPath]] : [process.execPath, []]
  return spawnSync(program, [...lead, ...parameters], { cwd: root, stdio: 'inherit' }).status ?? 1
}
