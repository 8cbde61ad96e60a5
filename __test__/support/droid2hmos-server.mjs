// A stand-in MCP server on stdio. Its one tool fails or succeeds as it is asked to.

import { createInterface } from 'node:readline'

const RESULTS = {
  failed: {
    status: 'failed',
    retry: { kind: 'fix-source' },
    summary: 'No mapping for RecyclerView',
    evidence: ['reports/list.json'],
  },
  ok: { status: 'ok', summary: 'Converted 2 screens', evidence: { report: 'reports/all.json' } },
}
const inputSchema = { type: 'object', properties: { mode: { type: 'string' } } }
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'droid2hmos', version: '0.0.0' },
  }),
  'tools/list': () => ({ tools: [{ name: 'convert', description: 'Converts Android screens', inputSchema }] }),
  'tools/call': ({ arguments: { mode } }) => ({ content: [{ type: 'text', text: JSON.stringify(RESULTS[mode]) }] }),
  ping: () => ({}),
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  const answer = METHODS[method]
    ? { result: METHODS[method](params) }
    : { error: { code: -32601, message: 'No such method' } }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }))
}
