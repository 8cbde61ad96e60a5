// Records a made-up session through the API and checks the result. It needs no opencode: `npm run smoke`.

import assert from 'node:assert/strict'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

import { createMetricsRuntime, type MetricsOutput } from 'opencode-metrics-plugin-lite/api'

const folder = mkdtempSync(join(tmpdir(), 'opencode-metrics-smoke-'))
const flushed: MetricsOutput[] = []
const runtime = createMetricsRuntime({
  dirs: { metricsDir: join(folder, 'metrics'), eventsDir: join(folder, 'events'), logFile: join(folder, 'plugin.log') },
  onFlush: (_sessionId, snapshot) => flushed.push(snapshot),
})

// opencode 2.x events. `at` is optional; here it makes the times known.
const start = Date.now()
function send(afterMs: number, type: string, data: object): void {
  runtime.event({
    event: { type, data: { sessionID: 'ses_smoke', assistantMessageID: 'msg_2', ...data } },
    at: start + afterMs,
  })
}

send(0, 'session.inbox.enqueued', { inboxID: 'msg_1', item: { type: 'user', payload: { text: 'Build it' } } })
send(0, 'session.inbox.delivered', { inboxID: 'msg_1' })
send(0, 'session.step.started', { agent: 'build', model: { providerID: 'acme', id: 'large' } })
send(800, 'session.text.ended', { text: 'Building.' })
send(900, 'session.tool.input.started', { id: 'call_1', name: 'shell' })
send(900, 'session.tool.called', { id: 'call_1', input: { command: 'cargo build' } })
send(3900, 'session.tool.success', {
  id: 'call_1',
  content: [{ type: 'text', text: 'Finished' }],
  metadata: { exit: 0 },
})
send(3900, 'session.step.ended', { cost: 0.012, tokens: { input: 1200, output: 80, cache: { read: 9000 } } })
send(3900, 'session.execution.succeeded', {})

assert.ok(runtime.flush({ timeoutMs: 60_000 }))
runtime.dispose()

const snapshot: MetricsOutput = JSON.parse(readFileSync(join(folder, 'metrics', 'ses_smoke.json'), 'utf8'))
rmSync(folder, { recursive: true })
assert.deepEqual(flushed.at(-1), snapshot)
assert.equal(snapshot.status, 'completed')
assert.equal(snapshot.totals.tokens?.total, 10_280)
assert.equal(snapshot.steps[0]?.firstTokenLatency, 800)
assert.equal(snapshot.waitBreakdown?.total.toolMs, 3000)
assert.equal(snapshot.builds[0]?.result, 'success')
console.log(
  `ok on ${process.platform}-${process.arch}: ${snapshot.totals.tokens.total} tokens, $${snapshot.totals.cost}`,
)
