// Drives `opencode acp` of either generation over its standard input and output.

import { createInterface } from 'node:readline'

/** Starts an agent, and opens a new session or loads the given one. */
export async function startAgent(scene, sessionId) {
  const child = scene.spawn(['acp'], { stdin: 'pipe' })
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  // It returns as soon as the reply is there, since some tests depend on what happens right after it.
  async function ask(method, params) {
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: method, method, params })}\n`)
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const { id, result } = JSON.parse(line.value)
      if (id === method && result) return result
      if (id === method) break
    }
    throw new Error(`${method} failed:\n${child.output}`)
  }
  await ask('initialize', { protocolVersion: 1, clientCapabilities: {} })
  const opened = await ask(sessionId ? 'session/load' : 'session/new', {
    sessionId,
    cwd: scene.project,
    mcpServers: [],
  })
  sessionId ??= opened.sessionId
  return {
    sessionId,
    prompt: (text) => ask('session/prompt', { sessionId, prompt: [{ type: 'text', text }] }),
    close: () => (child.stdin.end(), child.ended),
  }
}
