// The hooks that opencode 1.x calls for one request. As there, its history and its prompt are fresh objects every time.

import { SYSTEM_PROMPT } from './workload.mjs'

/** @type {Map<string, number>} */
const messageCounts = new Map()

/**
 * Adds messages to a session's history, and says how many it has then.
 * @type {(sessionID: string, added: number) => number}
 */
export function lengthen(sessionID, added) {
  const count = (messageCounts.get(sessionID) ?? 0) + added
  messageCounts.set(sessionID, count)
  return count
}

const NAMES = 'question bash read glob grep edit write task webfetch todowrite skill websearch'.split(' ')
const fields = (count, make) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`f${index}`, make()]))
const SCHEMA = { type: 'object', properties: fields(5, () => ({ type: 'string', description: 'x'.repeat(80) })) }
const TOOLS = Object.fromEntries(NAMES.map((name) => [name, { description: name.padEnd(1200, ' use'), input: SCHEMA }]))
const RULES = Array.from({ length: 20 }, (_, index) => ({ permission: `p${index}`, pattern: '*', action: 'allow' }))
const COST = { input: 3, output: 15, cache: { read: 0.3, write: 3.75 } }
const MODEL = { providerID: 'mock', id: 'alpha', api: { id: 'alpha' }, cost: COST, limit: { context: 200_000 } }
const [TEXT, OUTPUT, INPUT] = ['t'.repeat(300), 'o'.repeat(1500), { command: 'ls -R', description: 'List files' }]

/** What the host offers a plugin beside its hooks. */
export const client = { app: { agents: async () => ({ data: [{ name: 'build', permission: RULES }] }) } }

/** @type {(count: number, make: (index: number) => object) => object[]} */
const history = (count, make) => JSON.parse(JSON.stringify(Array.from({ length: count }, (_, index) => make(index))))
/** @type {(line: string) => string} */
const systemPrompt = (line) => [SYSTEM_PROMPT, line].join('\n')

/** @type {(sessionID: string, promptID: string, messages: number, line?: string) => Generator<any[]>} */
export function* request1(sessionID, promptID, messages, line = '') {
  for (const toolID of NAMES) yield ['tool.definition', { toolID }, { description: TOOLS[toolID].description }]
  const state = { status: 'completed', input: INPUT, output: OUTPUT, time: { start: 1, end: 2 } }
  const parts = [{ type: 'step-start' }, { type: 'text', text: TEXT }, { type: 'tool', state }, { type: 'step-finish' }]
  yield [
    'experimental.chat.messages.transform',
    {},
    { messages: history(messages, () => ({ info: { sessionID }, parts })) },
  ]
  yield ['experimental.chat.system.transform', { sessionID, model: MODEL }, { system: [systemPrompt(line)] }]
  yield ['chat.params', { sessionID, model: MODEL, agent: 'build', message: { id: promptID } }, { options: {} }]
}
