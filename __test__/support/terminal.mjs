// A scene's host with its TUI, in a tmux server of its own.

import { spawnSync } from 'node:child_process'
import { join } from 'node:path'

import { scratchFolder, until } from './files.mjs'
import { kill } from './host.mjs'

export const hasTmux = spawnSync('tmux', ['-V']).status === 0

/** Hosts show their sidebar only in a wide terminal. */
const SIZE = ['-x', '150', '-y', '45']

export class Terminal {
  #socket = join(scratchFolder(), 'tmux')

  constructor(scene, flags, variables = {}) {
    const { host, project } = scene
    const env = { ...scene.env, PWD: project, TERM: 'xterm-256color', COLORTERM: 'truecolor', ...variables }
    const start = ['new-session', '-d', '-P', '-F', '#{pane_pid}', ...SIZE, host.binary, ...host.runFlags, ...flags]
    this.pid = Number(this.#tmux(start, { env, cwd: project }))
  }

  #tmux(words, options) {
    return spawnSync('tmux', ['-u', '-S', this.#socket, ...words], { encoding: 'utf8', ...options }).stdout
  }

  screen = (...flags) => this.#tmux(['capture-pane', '-p', ...flags])
  press = (...keys) => this.#tmux(['send-keys', ...keys])

  /** The screen, once it matches all of `patterns`. */
  async shows(...patterns) {
    const look = async () => {
      const screen = this.screen()
      return patterns.every((pattern) => pattern.test(screen)) && screen
    }
    return until(look, patterns.join(' and '), () => this.screen().replace(/ {3,}/g, '   '))
  }

  /** The foreground colour in which `text` begins. */
  colourOf(text) {
    const screen = this.screen('-e')
    if (!screen.includes(text)) throw new Error(`the screen lacks ${text}`)
    return [...screen.slice(0, screen.indexOf(text)).matchAll(/\[38;([\d;]+)m/g)].at(-1)[1]
  }

  close() {
    if (this.pid) kill({ pid: this.pid, exitCode: null, signalCode: null })
    this.pid = undefined
    this.#tmux(['kill-server'])
  }
}
