// One agent in a home of its own, run under `run` and read back through `import`, both held to the model's ledger.

import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { delimiter, join } from 'node:path'

import { assertSound } from '../support/checks.mjs'
import { Command } from '../support/command.mjs'
import { readJson, readJsonLines, readText, until, writeFiles } from '../support/files.mjs'
import { Model } from './model.mjs'
import { record } from './record.mjs'

/** `./gradlew TASK [SECONDS]`, whose tests fail. */
const GRADLE = `#!/bin/sh
sleep "\${2:-0}"
touch built
[ "$1" = test ] && echo 'BUILD FAILED in 1s' && exit 1
echo 'BUILD SUCCESSFUL in 1s'
`

export class Scene {
  static async start(context, agent) {
    const [model, command] = [await new Model().start(), new Command()]
    context.after(model.stop)
    const program = agent.program.map((word) => `'${word}'`).join(' ')
    writeFiles(command.home, {
      ...agent.files(model.url),
      'app/gradlew': GRADLE,
      [`bin/${agent.name}`]: `#!/bin/sh\necho $$ > "$HOME/pid"\nexec ${program} "$@"\n`,
    })
    command.cwd = join(command.home, 'app')
    const PATH = join(command.home, 'bin') + delimiter + command.env.PATH
    command.env = { ...command.env, ...agent.environment(model.url), PATH }
    return Object.assign(new Scene(), { agent, model, command })
  }

  /** Gives a prompt, and returns the line of the journal with the session's id. A reply that hangs ends in a kill. */
  async ask(prompt, replies = [], words = []) {
    const { agent, model, command } = this
    const [from, isKilled] = [model.ledger.length, replies.some(({ hangs }) => hangs)]
    model.scripts.set(prompt, [...replies])
    const child = command.start('run', '--total', '120', '--', agent.name, ...agent.words, ...words, prompt)
    child.stdin.end()
    if (isKilled) {
      await until(
        () => model.isHanging && this.#hasWritten('tool-ran'),
        'the request that hangs',
        () => child.err,
      )
      model.isHanging = false
      // `run` gives the agent a process group of its own.
      process.kill(-Number(readText(command.home, 'pid')), 'SIGKILL')
    }
    const { out, err } = await child.ended
    const line = readJsonLines(command.base, 'external-runs.jsonl').at(-1)
    const { tokens, cost } = model.bill(from)
    assert.deepEqual(
      line.tokens,
      tokens,
      `the journal has ${JSON.stringify(line)}, not ${JSON.stringify(tokens)}\n${err}`,
    )
    if (agent.hasCost && !(isKilled && agent.name === 'claude')) assert.equal(line.cost?.toFixed(9), cost.toFixed(9))
    else assert.equal(line.cost, null)
    return { ...line, id: out.match(/"(?:thread_id|session_id|id)":"([\w-]{36})"/)[1] }
  }

  /** Runs a line as its user would, from another folder. */
  async shell(line) {
    const { cwd, home, env } = this.command
    // Codex works unattended only in a repository, unless a flag says otherwise.
    execFileSync('git', ['init', '--quiet'], { cwd })
    const child = spawn('sh', ['-c', line], { cwd: home, env, stdio: 'ignore' })
    assert.deepEqual(await once(child, 'close'), [0, null], line)
  }

  /** Imports the agent's folder and returns the snapshots, oldest first. `name` is that of the scene's recording. */
  async import(name, { isBilled = this.agent.hasCost } = {}) {
    const { agent, model, command } = this
    assert.doesNotMatch(await command.text('import', join(command.home, agent.sessions)), /skipped/)
    const snapshots = readdirSync(command.dirs.metricsDir)
      .filter((file) => file.endsWith('.json'))
      .map((file) => readJson(command.dirs.metricsDir, file))
      .toSorted((left, right) => left.header.startTime - right.header.startTime)
    const sum = (pick) => snapshots.reduce((total, { totals }) => total + pick(totals), 0)
    const { tokens, cost } = model.bill()
    assert.deepEqual(
      Object.fromEntries(Object.keys(tokens).map((kind) => [kind, sum((totals) => totals.tokens[kind])])),
      tokens,
    )
    if (isBilled) assert.equal(sum((totals) => totals.cost).toFixed(9), cost.toFixed(9))
    snapshots.forEach(assertSound)
    if (name && process.env.RECORD)
      record(`${agent.name}-${name}`, command.home, agent.sessions, { tokens, cost: isBilled ? cost : null })
    return snapshots
  }

  /** Whether the session's file holds a call's output yet. Agents write in the background. */
  #hasWritten(output) {
    const folder = join(this.command.home, this.agent.sessions)
    const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.jsonl'))
    return files.some((file) => readText(folder, file).includes(output))
  }
}
