// A runtime of the API in folders of its own.

import assert from 'node:assert/strict'
import { join } from 'node:path'

import { createMetricsRuntime } from '../../dist/api.js'
import { dirsIn, readJson, scratchFolder } from './files.mjs'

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
