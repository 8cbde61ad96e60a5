// What a probe knows of its own process and folder.

import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'

import { dirsIn, readJson } from '../../__test__/support/files.mjs'

export const directory = process.cwd()
export const dirs = dirsIn(directory)
/** @type {(folder: string) => number} */
export const bytesIn = (folder) => readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)
export const snapshotPath = () =>
  join(
    dirs.metricsDir,
    readdirSync(dirs.metricsDir).find((file) => file.endsWith('.json')),
  )
export const readSnapshot = () => readJson(snapshotPath())
export const openRuntime = async (options) =>
  (await import('../../dist/api.js')).createMetricsRuntime({ dirs, ...options })
/** @type {(key: string) => number} */
export const memory = (key) =>
  Number(new RegExp(`${key}:\\s*(\\d+)`).exec(readFileSync('/proc/self/status', 'utf8'))[1]) * 1024
