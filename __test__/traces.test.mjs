// Traces use the names and units of OpenTelemetry's conventions.

import assert from 'node:assert/strict'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { writeFiles } from './support/files.mjs'
import { Recording } from './support/recording.mjs'

test('a chat span has cache writes, the time to its first chunk and a well-known provider', async () => {
  const [command, session] = [new Command(), new Session('s')]
  const snapshot = new Recording().save(session.create(), session.round('go', {}, {})).read('s')
  Object.assign(snapshot.steps[0], { model: 'amazon-bedrock/alpha', firstTokenLatency: 2000 }).tokens.cacheWrite = 7
  Object.assign(snapshot.steps[1], { model: 'in-house/alpha', firstTokenLatency: null }).tokens.cacheWrite = null
  writeFiles(command.home, { 'run.json': JSON.stringify({ ...snapshot, state: null }) })

  const { spans } = (await command.json('export', 'run.json', '-f', 'otlp')).resourceSpans[0].scopeSpans[0]
  const keys = [
    'gen_ai.provider.name',
    'opencode.provider',
    'gen_ai.response.time_to_first_chunk',
    'gen_ai.usage.cache_write.input_tokens',
  ]
  const values = ({ attributes }) => keys.map((wanted) => attributes.find(({ key }) => key === wanted)?.value)
  const [text, seven] = [(stringValue) => ({ stringValue }), { intValue: '7' }]
  assert.deepEqual(spans.filter(({ name }) => name.startsWith('chat')).map(values), [
    [text('aws.bedrock'), text('amazon-bedrock'), { doubleValue: 2 }, seven],
    [text('in-house'), text('in-house'), undefined, undefined],
  ])
})
