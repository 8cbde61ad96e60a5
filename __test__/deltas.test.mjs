// Deltas are joined on their way to the addon, and no text is lost, changed or given to another part.

import assert from 'node:assert/strict'
import { test } from 'node:test'

import { startNode } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { dirsIn, readJson, readJsonLines, readText, scratchFolder, until } from './support/files.mjs'
import { evaluate, Recording } from './support/recording.mjs'

const HALVES = ['Done \ud83c', '\udf89 now']

test('an emoji that is split over two deltas some time apart stays whole, on 1.x and 2.x', () => {
  const session = new Session('s')
  const step = { sessionID: 's', assistantMessageID: 'm' }
  for (const events of [
    [...session.prompt('go'), ...session.step({ deltas: HALVES, isOpen: true })],
    HALVES.map((delta) => ({ type: 'session.text.delta', data: { ...step, delta } })),
  ]) {
    const recording = new Recording().save(events.slice(0, -1)).save(events.slice(-1))
    assert.equal(recording.read('s').steps[0].text, 'Done 🎉 now')
    assert.doesNotMatch(readText(recording.logPath('s')), /\ufffd/)
  }
})

test("a replay's text is joined by the events' own times", () => {
  const [recording, session] = [new Recording({ redact: false }), new Session('s')]
  const events = [...session.prompt('go'), ...session.step({ deltas: [...'abcd'], isOpen: true })]
  for (const [index, event] of events.entries()) recording.runtime.event({ event, at: 1e12 + index * 500 })
  const joins = readJsonLines(recording.save().logPath('s')).filter(({ event }) => event.properties?.delta)
  assert.deepEqual(
    joins.map(({ at, event: { properties } }) => [properties.delta, properties.until - at]),
    [
      ['ab', 500],
      ['cd', 500],
    ],
  )
})

test('deltas go to their own session, though hundreds stream at once under the same ids', () => {
  const sessions = Array.from({ length: 300 }, (_, index) => new Session(`s${index}`))
  const recording = new Recording({ redact: false })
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

test('two instances that hear the same deltas at different times store the text once', async () => {
  const { default: plugin } = await import('../dist/plugin.js')
  const dirs = dirsIn(scratchFolder())
  const instances = await Promise.all([1, 2].map(() => plugin.server({ directory: scratchFolder() }, { dirs })))
  const session = new Session('s')
  const events = [...session.prompt('go'), ...session.step({ deltas: ['one ', 'two'], isOpen: true })]
  for (const hooks of instances) {
    for (const [index, event] of events.entries()) hooks.event({ event: { ...event, id: `evt_${index}` } })
    const heard = Date.now()
    await until(() => Date.now() > heard, 'the next millisecond')
  }
  for (const hooks of instances) await hooks.dispose()
  assert.equal(readJson(dirs.metricsDir, 's.json').steps[0].text, 'one two')
})
