// What the parts share: taking measurements, and printing them as rows of one table.

import { execFile, execFileSync } from 'node:child_process'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'

import { homeAt } from '../__test__/support/command.mjs'
import { root, scratchFolder, writeFiles } from '../__test__/support/files.mjs'
import { HOSTS } from '../__test__/support/host.mjs'

const RUNTIMES = { Bun: [HOSTS[0].binary], Node: [process.execPath, '--expose-gc'] }
const REPEATS = 3

/** @typedef {(runtime: keyof typeof RUNTIMES, words: unknown[], cwd?: string) => any} Probe */

/** @type {Probe} */
function prepare(runtime, words, cwd) {
  const [[program, ...flags], home] = [RUNTIMES[runtime], scratchFolder()]
  const options = {
    cwd: cwd ?? writeFiles(join(home, 'app'), { README: '' }),
    env: { ...homeAt(home), BUN_BE_BUN: '1' },
    stdio: 'pipe',
    encoding: 'utf8',
  }
  const finish = (printed) => {
    rmSync(home, { recursive: true })
    return JSON.parse(printed.trim().split('\n').at(-1))
  }
  return { command: [program, [...flags, join(root, 'bench/probe.mjs'), ...words.map(String)], options], finish }
}

/**
 * Runs `probes/NAME.mjs`, where `words` are NAME and its arguments, in a process and a home of its own.
 * @type {Probe}
 */
export function probe(runtime, words, cwd) {
  const { command, finish } = prepare(runtime, words, cwd)
  return finish(execFileSync(...command))
}

/**
 * The same, for a probe that mostly waits and so can run beside others.
 * @type {Probe}
 */
export async function probeAside(runtime, words, cwd) {
  const { command, finish } = prepare(runtime, words, cwd)
  return finish((await promisify(execFile)(...command)).stdout)
}

/** @type {(values: number[]) => number} */
export const median = (values) => values.toSorted((left, right) => left - right)[values.length >> 1]

/** Takes the measurements in turn, several times over, so that noise falls on all alike. Gives each figure's median. */
export function medians(measurements, repeats = REPEATS) {
  const rounds = Array.from({ length: repeats }, () => measurements.map((measure) => measure()))
  return rounds[0].map((figures, index) =>
    Object.fromEntries(Object.keys(figures).map((key) => [key, median(rounds.map((round) => round[index][key]))])),
  )
}

export const show = (number) => (number < 100 ? Number(number.toPrecision(3)) : Math.round(number)).toLocaleString('en')
export const megabytes = (bytes) => `${show(bytes / 1e6)} MB`

/** @type {(measure: string, figures: string, value: number, limit?: number, isLeast?: boolean) => void} */
export function row(measure, figures, value, limit, isLeast = false) {
  const target =
    limit === undefined
      ? ''
      : `${isLeast ? '≥' : '≤'} ${limit}: ${(isLeast ? value >= limit : value <= limit) ? 'met' : 'MISSED'}`
  console.log(`| ${measure} | ${figures} | ${show(value)} | ${target} |`)
}
