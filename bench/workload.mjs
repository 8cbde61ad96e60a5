// The workload: 1.x events of a session whose steps each stream 2.4 KB in 300 deltas and run a shell command that
// prints 4 KB, ten steps to a round.

import { Session } from '../__test__/support/events.mjs'
import { jsonLines } from '../__test__/support/files.mjs'

const WORDS =
  'page list state build layout import router module convert android string button 页面 组件 迁移 构建'.split(' ')
let seed = 1

/** @type {(bytes: number) => string} */
function text(bytes) {
  const word = () => WORDS[(seed = (seed * 48_271) % 2_147_483_647) % WORDS.length]
  let words = ''
  while (Buffer.byteLength(words) < bytes) words += `${word()} `
  return words
}

// Made once, so that making the workload costs little beside what is measured.
export const PROSE = text(2400)
const DELTAS = Array.from({ length: 300 }, (_, index) =>
  PROSE.slice(Math.floor((index * PROSE.length) / 300), Math.floor(((index + 1) * PROSE.length) / 300)),
)
export const OUTPUT = text(4096).replace(/(.{72}) /g, '$1\n')
export const SYSTEM_PROMPT = text(10_000)

/** @type {(id: string, steps: number, directory?: string) => Generator<any>} */
export function* events(id, steps, directory) {
  const session = new Session(id.padEnd(30, 'x'), { directory })
  yield* session.create()
  for (let step = 0; step < steps; step++) {
    if (step % 10 === 0) yield* session.prompt(`Port screen ${step}`)
    const isLast = step % 10 === 9 || step === steps - 1
    yield* session.step({
      isLast,
      deltas: DELTAS,
      tool: ['bash', { command: `ls -R module${step}`, description: 'List files' }, OUTPUT],
    })
    if (isLast) yield* session.idle()
  }
}

/**
 * A Claude Code transcript of about `bytes`, a step at a time. Tool output makes up the size.
 * @type {(steps: number, bytes: number) => Generator<string>}
 */
export function* claudeTranscript(steps, bytes) {
  const output = text(bytes / steps - 450)
  const usage = { input_tokens: 3, cache_read_input_tokens: 900, output_tokens: 40 }
  for (let step = 0; step < steps; step++) {
    const common = { sessionId: 'session', timestamp: new Date(1.7e12 + step * 1000).toISOString() }
    const call = { type: 'tool_use', id: `call${step}`, name: 'Bash', input: { command: `ls -R module${step}` } }
    const result = { type: 'tool_result', tool_use_id: call.id, content: output }
    yield jsonLines([
      { ...common, type: 'assistant', message: { id: `message${step}`, model: 'alpha', content: [call], usage } },
      { ...common, type: 'user', message: { content: [result] } },
    ])
  }
}
