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
    yield* session.step({
      deltas: DELTAS,
      tool: ['bash', { command: `ls -R module${step}`, description: 'List files' }, OUTPUT],
    })
    if (step % 10 === 9 || step === steps - 1) yield* session.idle()
  }
}

/**
 * The same session as 2.x tells it, which joins its deltas: here ten at a time.
 * @type {(sessionID: string, steps: number, directory: string) => Generator<any>}
 */
export function* events2(sessionID, steps, directory) {
  let count = 0
  const event = (type, data) => ({
    id: `evt_${sessionID}_${count++}`,
    created: Date.now(),
    type: `session.${type}`,
    location: { directory },
    data: { sessionID, ...data },
  })
  const usage = (times) => ({
    cost: 0.25 * times,
    tokens: { input: 100 * times, output: 10 * times, reasoning: 0, cache: { read: 0, write: 0 } },
  })
  yield event('created', { location: { directory } })
  for (let step = 0; step < steps; step++) {
    const [inboxID, id] = [`msg_prompt${step}`, `call_${step}`]
    const ofStep = (type, data) => event(type, { assistantMessageID: `msg_${step}`, ...data })
    if (step % 10 === 0) {
      yield event('inbox.enqueued', { inboxID, item: { type: 'user', payload: { text: `Port screen ${step}` } } })
      yield event('inbox.delivered', { inboxID })
    }
    yield ofStep('step.started', { agent: 'build', model: { providerID: 'mock', id: 'alpha' }, started: Date.now() })
    yield ofStep('text.started', { ordinal: 0 })
    for (let first = 0; first < DELTAS.length; first += 10)
      yield ofStep('text.delta', { ordinal: 0, delta: DELTAS.slice(first, first + 10).join('') })
    yield ofStep('text.ended', { ordinal: 0, text: PROSE })
    yield ofStep('tool.input.started', { id, name: 'shell' })
    yield ofStep('tool.called', { id, input: { command: `ls -R module${step}` } })
    yield ofStep('step.streamed')
    yield ofStep('tool.success', { id, content: [{ type: 'text', text: OUTPUT }], metadata: { exit: 0 } })
    yield ofStep('step.ended', { finish: 'tool-calls', ...usage(1) })
    yield event('usage.updated', usage(step + 1))
    if (step % 10 === 9 || step === steps - 1) yield event('execution.succeeded')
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
