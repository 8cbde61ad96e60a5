// A `notify` program that keeps what it is given.

import { existsSync } from 'node:fs'
import { join } from 'node:path'

import { readJsonLines, scratchFolder, until } from './files.mjs'

const KEEP = 'fs.appendFileSync(process.argv[1], fs.readFileSync(0))'

export class Inbox {
  // A shell would split this name, and expand a part of it.
  file = join(scratchFolder(), 'the $HOME notices')
  program = [process.execPath, '-e', KEEP, this.file]

  read() {
    return existsSync(this.file) ? readJsonLines(this.file) : []
  }

  /** All notices, once there are `count` of `event`. */
  async after(event, count = 1) {
    const hasCome = () => this.read().filter((notice) => notice.event === event).length >= count
    await until(hasCome, `the notice "${event}"`, () => JSON.stringify(this.read()))
    return this.read()
  }
}
