// Runs `opencode-metrics` as a process, in a home of its own.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'

import { dirsIn, root, scratchFolder } from './files.mjs'

export const CLI = join(root, 'dist/cli.js')

/** The variables that make `home` the home folder on any platform. */
export const homeAt = (home) => ({
  PATH: process.env.PATH,
  SystemRoot: process.env.SystemRoot,
  HOME: home,
  USERPROFILE: home,
  LOCALAPPDATA: join(home, 'AppData', 'Local'),
})

export const baseIn = (home) =>
  join(
    home,
    { darwin: 'Library/Logs/opencode-metrics-plugin', win32: 'AppData/Local/opencode-metrics-plugin/Log' }[
      process.platform
    ] ?? '.local/state/opencode-metrics-plugin',
  )

/** Starts Node. Its `out` and `err` grow, and `ended` gives them with the exit code. */
export function startNode(parameters, options = {}) {
  const child = Object.assign(spawn(process.execPath, parameters, options), { out: '', err: '' })
  child.stdout?.setEncoding('utf8').on('data', (text) => (child.out += text))
  child.stderr?.setEncoding('utf8').on('data', (text) => (child.err += text))
  child.ended = once(child, 'close').then(([code]) => ({ code, out: child.out, err: child.err }))
  return child
}

export class Command {
  constructor(home = scratchFolder()) {
    const base = baseIn(home)
    Object.assign(this, {
      home,
      base,
      cwd: home,
      env: homeAt(home),
      dirs: dirsIn(base),
    })
  }

  start = (...words) => startNode([CLI, ...words], { cwd: this.cwd, env: this.env })

  /** Lines of progress are left out, since only the machine's speed decides whether there are any. */
  async run(...words) {
    const ending = await this.start(...words).ended
    return { ...ending, err: ending.err.replaceAll(/^[a-z ]+: \d+%\n/gm, '') }
  }

  async text(...words) {
    const { code, out, err } = await this.run(...words)
    assert.equal(code, 0, err + out)
    return out
  }

  json = async (...words) => JSON.parse(await this.text(...words, ...(words[0] === 'export' ? [] : ['--json'])))
}
