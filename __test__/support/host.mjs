// Runs a real opencode of either generation in a throwaway home and project, against the scripted model only.

import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { baseIn, homeAt } from './command.mjs'
import { readJson, root, scratchFolder, until, writeFiles } from './files.mjs'
import { PRICES_BY_MODEL, startModel } from './model.mjs'

const PLATFORM = `${process.platform === 'win32' ? 'windows' : process.platform}-${process.arch}`
const EXECUTABLE = process.platform === 'win32' ? 'opencode.exe' : 'opencode'
const binaryOf = (name) => join(root, '__test__/hosts/node_modules', `${name}-${PLATFORM}`, 'bin', EXECUTABLE)
const RUN_LIMIT_MS = 120_000
/** Spares the request for a title. A run of one step can end before 2.x has heard the answer, which is still billed. */
export const TITLED = ['--title', 'A job']
export const PASSWORD = 'test-password'

/** The two generations, with the spelling of the calls that the scripts make. */
export const HOSTS = [
  {
    name: '1.x',
    isV2: false,
    binary: binaryOf('opencode'),
    runFlags: [],
    shell: (command) => ['bash', { command, description: 'a scripted command' }],
    read: (filePath) => ['read', { filePath }],
    write: (filePath, content) => ['write', { filePath, content }],
    subagent: (agent, prompt) => ['task', { subagent_type: agent, description: `ask ${agent}`, prompt }],
  },
  {
    name: '2.x',
    isV2: true,
    binary: binaryOf('@opencode/cli'),
    runFlags: ['--standalone'],
    shell: (command, more) => ['shell', { command, ...more }],
    read: (path) => ['read', { path }],
    write: (path, content) => ['write', { path, content }],
    subagent: (agent, prompt) => ['subagent', { agent, description: `ask ${agent}`, prompt }],
  },
]

const KILO_SWITCHES =
  'MODELS_FETCH AUTOUPDATE LSP_DOWNLOAD DEFAULT_PLUGINS SHARE SESSION_INGEST PRESENCE CODEBASE_INDEXING'

/** A fork of 1.x, installed on Linux x64 alone. Its gateway is a closed port. */
export const KILO = {
  ...HOSTS[0],
  name: 'Kilo',
  source: 'kilo',
  binary: join(root, '__test__/hosts/node_modules/@kilocode', `cli-${PLATFORM}`, 'bin/kilo'),
  env: {
    ...Object.fromEntries(KILO_SWITCHES.split(' ').map((name) => [`KILO_DISABLE_${name}`, '1'])),
    KILO_TELEMETRY_LEVEL: 'off',
    KILO_NO_DAEMON: '1',
    KILO_API_URL: 'http://127.0.0.1:9',
  },
}

export class Scene {
  #children = []

  /** `config` is laid over the project's config file. With `cache`, the model has a real prefix cache. */
  static async start(host, plays, { config = {}, files = {}, env = {}, folder = scratchFolder(), cache } = {}) {
    const scene = Object.assign(new Scene(), {
      host,
      folder,
      home: join(folder, 'home'),
      model: await startModel(plays, { cache }),
    })
    const inHome = (...path) => join(scene.home, ...path)
    scene.base = baseIn(scene.home)
    scene.env = {
      ...homeAt(scene.home),
      TMPDIR: inHome('tmp'),
      OPENCODE_SERVER_PASSWORD: PASSWORD,
      ...Object.fromEntries(
        ['MODELS_FETCH', 'AUTOUPDATE', 'LSP_DOWNLOAD', 'DEFAULT_PLUGINS', 'FREE_MODELS'].map((name) => [
          `OPENCODE_DISABLE_${name}`,
          '1',
        ]),
      ),
      npm_config_registry: 'http://127.0.0.1:9',
      npm_config_fetch_retries: '0',
      ...host.env,
      ...env,
    }
    mkdirSync(scene.env.TMPDIR, { recursive: true })
    scene.project = scene.addProject('project', config, files)
    return scene
  }

  addProject(name, config, files = {}) {
    const project = join(this.folder, 'work', name)
    const abilities = { tool_call: true, reasoning: true, limit: { context: 200_000, output: 8000 } }
    const mock = {
      npm: '@ai-sdk/openai-compatible',
      options: { baseURL: this.model.url, apiKey: 'none' },
      models: Object.fromEntries(Object.entries(PRICES_BY_MODEL).map(([id, cost]) => [id, { ...abilities, cost }])),
    }
    const base = {
      model: 'mock/alpha',
      enabled_providers: ['mock'],
      share: 'disabled',
      autoupdate: false,
      provider: { mock },
      plugin: [root],
    }
    writeFiles(project, {
      [`${this.host.source ?? 'opencode'}.json`]: JSON.stringify({ ...base, ...config }),
      ...files,
    })
    execFileSync('git', ['init', '--quiet'], { cwd: project })
    return project
  }

  /** Starts a program in the project. Its `output` grows, and `ended` gives its exit code. */
  spawn(parameters, { program = this.host.binary, stdin = 'ignore' } = {}) {
    const options = { cwd: this.project, env: { ...this.env, PWD: this.project }, stdio: [stdin, 'pipe', 'pipe'] }
    // A session of its own keeps it from our terminal.
    const child = spawn(program, parameters, { ...options, detached: process.platform !== 'win32' })
    child.output = ''
    child.printed = ''
    child.stdout.setEncoding('utf8').on('data', (text) => (child.printed += text))
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (child.output += text))
    const limit = setTimeout(() => kill(child), RUN_LIMIT_MS)
    child.ended = once(child, 'close').then(([code]) => (clearTimeout(limit), code))
    this.#children.push(child)
    return child
  }

  startRun(prompt, ...flags) {
    return this.spawn(['run', ...this.host.runFlags, ...flags, prompt])
  }

  async run(prompt, ...flags) {
    const child = this.startRun(prompt, ...flags)
    if ((await child.ended) !== 0) throw new Error(`opencode run failed:\n${child.output}`)
    return child.output
  }

  snapshots(folder = join(this.base, 'metrics')) {
    const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith('.json')) : []
    return names
      .map((name) => readJson(join(folder, name)))
      .toSorted((left, right) => left.header.startTime - right.header.startTime)
  }

  /** The first snapshot that satisfies `isReady`, once there is one. */
  snapshot(isReady = ({ status }) => status !== 'running') {
    // A failure shows the members that the condition names, not whole snapshots.
    const named = new Set(['status', ...String(isReady).split(/\W+/)])
    const excerpt = (snapshot) => Object.entries(snapshot).filter(([key]) => key !== 'state' && named.has(key))
    return until(
      () => this.snapshots().find(isReady),
      `a snapshot with ${isReady}`,
      () => JSON.stringify(this.snapshots().map(excerpt).map(Object.fromEntries)),
    )
  }

  get isRunning() {
    return !this.#children.every(hasEnded)
  }

  async stop() {
    const ends = this.#children.map(killAndWait)
    this.model.close()
    await Promise.all(ends)
  }
}

const hasEnded = (child) => child.exitCode !== null || child.signalCode !== null

function processes() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' }).trim().split('\n')
  return rows
    .map((row) => row.trim().split(/\s+/))
    .map(([pid, parent, state]) => ({ pid: Number(pid), parent: Number(parent), state }))
}

/** SIGKILL for a process that `Scene` started, with all that it started in turn. Gives the ids that it signalled. */
export function kill(child) {
  if (hasEnded(child)) return []
  if (process.platform === 'win32') {
    execFileSync('taskkill', ['/T', '/F', '/PID', String(child.pid)])
    return []
  }
  const all = processes()
  const family = [child.pid]
  for (const member of family) family.push(...all.filter(({ parent }) => parent === member).map(({ pid }) => pid))
  // 2.x's server child would shut down in good order if it outlived its parent for a moment.
  for (const signal of ['SIGSTOP', 'SIGKILL']) {
    for (const pid of family.toReversed()) {
      try {
        process.kill(pid, signal)
      } catch {
        // It has just ended by itself.
      }
    }
  }
  return family
}

/** Kills, and waits for all to end: 2.x's server child can hold its locks for a moment after its parent has gone. */
export async function killAndWait(child) {
  const family = kill(child)
  await child.ended
  // A zombie has closed its files, unless it still has threads (Linux's "l").
  const isLeft = ({ pid, state }) => family.includes(pid) && !/^Z[^l]*$/.test(state)
  if (family.length > 0) await until(() => !processes().some(isLeft), 'the killed processes to end')
}
