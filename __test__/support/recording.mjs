// A runtime of the API in folders of its own.

import assert from 'node:assert/strict'
import { join } from 'node:path'

import { createMetricsRuntime } from '../../dist/api.js'
import { startNode } from './command.mjs'
import { dirsIn, readJson, scratchFolder, until } from './files.mjs'

export class Recording {
  constructor(options = {}, create = createMetricsRuntime) {
    this.dirs = options.dirs ?? dirsIn(scratchFolder())
    this.runtime = create({ ...options, dirs: this.dirs })
  }

  send(...groups) {
    for (const group of groups) for (const event of group) this.runtime.event({ event })
    return this
  }

  /** Sends, and asserts that all is on disk. */
  save(...groups) {
    assert.equal(this.send(...groups).runtime.flush({ timeoutMs: 60_000 }), true)
    return this
  }

  /** The snapshot, once it `isReady`. A flush waits only a second for what the recorder reads from the disk. */
  saved = (id, isReady) => until(() => [this.save().read(id)].find(isReady), `a snapshot with ${isReady}`)

  path = (id) => join(this.dirs.metricsDir, `${id}.json`)
  logPath = (id) => join(this.dirs.eventsDir, `${id}.log`)
  read = (id) => readJson(this.path(id))
}

/** The source of a child process or Worker in which `recording`, `Session` and `given` are at hand. */
export const script = (given, body) => `
  const { Recording } = await import(${JSON.stringify(import.meta.url)})
  const { Session } = await import(${JSON.stringify(new URL('events.mjs', import.meta.url))})
  const given = ${JSON.stringify(given)}
  const recording = new Recording(given.options)
  ${body}`

export const evaluate = (given, body) => ['--input-type=module', '--eval', script(given, body)]

/** Runs a 1.x host that is killed the moment its round has ended. It gives the longest that an event took. */
export async function endAbruptly(options) {
  const body = `
    const { writeSync } = await import('node:fs')
    const { default: plugin } = await import(${JSON.stringify(new URL('../../dist/plugin.js', import.meta.url))})
    const hooks = await plugin.server({ directory: given.directory }, given.plugin)
    const events = new Session('s').round('go')
    const waits = events.map((event) => {
      const began = performance.now()
      hooks.event({ event })
      return performance.now() - began
    })
    writeSync(1, String(Math.max(...waits)))
    process.kill(process.pid, 'SIGKILL')`
  const given = { options: { enabled: false }, directory: scratchFolder(), plugin: options }
  const { out, err } = await startNode(evaluate(given, body)).ended
  assert.ok(out, err)
  return Number(out)
}
