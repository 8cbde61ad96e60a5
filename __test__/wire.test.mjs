// Events reach the addon through shared memory, and must come out as `JSON.stringify` would have had them.

import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'

import { startNode } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { readJsonLines, root } from './support/files.mjs'
import { evaluate, Recording } from './support/recording.mjs'

const LENGTHS = [0, 1, 256, 257, 0x7fff, 0x8000, 64_999, 65_000, 65_536]
const LEAVES = [null, true, false, 0, -1, 0.1, 2 ** 53, 1e300, NaN, undefined, () => {}, Symbol('s'), new Date(0)]

function valuesFrom(seed) {
  const below = (limit) => (seed = (seed * 48_271) % 2_147_483_647) % limit
  const text = (length) => 'a"\\\n\0\u8000\u8100错'.repeat(length).slice(0, length)
  const several = (depth) => Array.from({ length: below(5) }, () => value(depth + 1))
  function value(depth) {
    const kind = below(depth > 3 ? 3 : 6)
    if (kind === 0) return LEAVES[below(LEAVES.length)]
    if (kind < 3) return text(below(20) ? below(40) : LENGTHS[below(LENGTHS.length)])
    if (kind === 3) return several(depth)
    const members = several(depth).map((member) => [text(below(9)), member])
    return Object.assign(Object.create({ inherited: 1 }), Object.fromEntries(members))
  }
  return [...Array.from({ length: 400 }, () => value(0)), Array.from({ length: 40_000 }, (_, index) => index)]
}

function assertArrivesAsJson(seed) {
  const session = new Session('s')
  const events = valuesFrom(seed).map((input) =>
    session.part('m', { type: 'tool', tool: 'any', callID: session.fresh('call'), state: { input: { input } } }),
  )
  const logged = readJsonLines(new Recording().save(session.prompt('go'), events).logPath('s'))
  assert.deepEqual(
    logged.map(({ event }) => event).filter(({ properties }) => properties?.part?.tool),
    JSON.parse(JSON.stringify(events)),
  )
}

test('any value arrives as it would in JSON, wherever the buffer ends', () => [1, 2, 3].forEach(assertArrivesAsJson))

test('so it does where the runtime forbids sharing memory, as Electron does', (t) => {
  const addon = readdirSync(join(root, 'dist')).find((name) => /^opencode-metrics\..*\.node$/.test(name))
  const { prototype } = createRequire(import.meta.url)(join(root, 'dist', addon)).Engine
  const share = prototype.buffer
  const copy = t.mock.method(prototype, 'buffer', function () {
    return share.call(this).slice(0)
  })
  assertArrivesAsJson(4)
  assert.equal(copy.mock.callCount(), 1)
})

test('deltas go to their own session, though hundreds stream at once under the same ids', () => {
  const sessions = Array.from({ length: 300 }, (_, index) => new Session(`s${index}`))
  const recording = new Recording()
  for (const session of sessions) recording.send(session.prompt('go'))
  for (const mark of '-.')
    recording.send(
      sessions.flatMap((session) =>
        [session.id, mark].map((delta) =>
          session.event('message.part.delta', { messageID: 'm', partID: 'p', field: 'text', delta }),
        ),
      ),
    )
  recording.save()
  for (const { id } of sessions) {
    const deltas = readJsonLines(recording.logPath(id)).map(({ event }) => event.properties?.delta ?? '')
    assert.equal(deltas.join(''), `${id}-${id}.`)
  }
})

test('a host that exits in the middle of a text keeps that text', async () => {
  const { dirs, read } = new Recording()
  const body = `
    const { default: plugin } = await import(${JSON.stringify(new URL('../dist/plugin.js', import.meta.url))})
    const [hooks, session] = [await plugin.server({ directory: '/nowhere' }, given.options), new Session('s')]
    for (const event of [...session.prompt('go'), ...session.step({ deltas: ['so ', 'far'], isOpen: true })])
      hooks.event({ event })
    process.exit()`
  assert.deepEqual(await startNode(evaluate({ options: { dirs } }, body)).ended, { code: 0, out: '', err: '' })
  assert.equal(read('s').steps[0].text, 'so far')
})
