// Scratch folders, files, and waiting on conditions.

import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

export const root = join(dirname(fileURLToPath(import.meta.url)), '..', '..')

let scratch

/** A new folder, removed when this process exits. */
export function scratchFolder() {
  if (!scratch) {
    scratch = realpathSync(mkdtempSync(join(tmpdir(), 'opencode-metrics-')))
    process.on('exit', () => {
      try {
        if (!process.env.KEEP_SCRATCH) rmSync(scratch, { recursive: true, force: true })
      } catch (error) {
        // Windows keeps the folder of a lock that this process still holds.
        if (process.platform !== 'win32') throw error
      }
    })
  }
  return mkdtempSync(join(scratch, 'case-'))
}

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content, { mode: String(content).startsWith('#!') ? 0o755 : 0o644 })
  }
  return folder
}

export const dirsIn = (folder) => ({
  metricsDir: join(folder, 'metrics'),
  eventsDir: join(folder, 'events'),
  logFile: join(folder, 'plugin.log'),
})

export const readText = (...path) => readFileSync(join(...path), 'utf8')
export const readJson = (...path) => JSON.parse(readText(...path))
export const readAll = (...path) =>
  readdirSync(join(...path), { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => readText(...path, name))
    .join('')
export const jsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('')
export const readJsonLines = (...path) =>
  readText(...path)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))

/** The first truthy value of `probe`. A probe that throws is not there yet. */
export async function until(probe, what = String(probe), describe = () => '') {
  const deadline = Date.now() + 60_000
  let failure
  while (Date.now() < deadline) {
    try {
      const value = await probe()
      if (value) return value
    } catch (error) {
      failure = error
    }
    await delay(20)
  }
  throw new Error(`gave up waiting for ${what}\n${failure?.message ?? ''}\n${describe().slice(0, 6000)}`, {
    cause: failure,
  })
}
