// What `check` refuses although every figure that it has is within the limits.

import assert from 'node:assert/strict'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { writeFiles } from './support/files.mjs'
import { Recording } from './support/recording.mjs'

test('a run with a known gap in its spend passes no limit on spend', async () => {
  const command = new Command()
  const session = new Session('whole')
  const recording = new Recording({ dirs: command.dirs }).save(session.create(), session.round('go', {}, {}))
  recording.runtime.dispose()
  const breaches = async (name, change) => {
    const snapshot = recording.read('whole')
    change(snapshot)
    // Without its basis, the digest is worked out again from what was changed.
    snapshot.digest.basis = ''
    writeFiles(command.home, { [`${name}.json`]: JSON.stringify({ ...snapshot, state: null }) })
    const { code, out } = await command.run('check', `${name}.json`, '--json', '--max-cost', '9', '--max-tokens', '9M')
    const found = JSON.parse(out).breaches.map(({ check, message }) => `${check}: ${message}`)
    assert.equal(code, found.length > 0 ? 1 : 0)
    return found
  }
  const both = (gap) => ['max-cost', 'max-tokens'].map((check) => `${check}: the figure is unknown: ${gap}`)
  const cases = [
    [() => {}, []],
    [({ diagnostics }) => diagnostics.notices.push({ kind: 'configuration', text: 'An option is unknown' }), []],
    [({ totals }) => (totals.unreportedSteps = 1), both('1 step reported no usage')],
    [({ totals }) => (totals.unrecorded = totals.own), both('some was billed while nothing recorded')],
    [({ diagnostics }) => (diagnostics.droppedEvents = 2), both('2 events got dropped')],
    [({ diagnostics }) => (diagnostics.malformedEvents = 1), both('1 record could not be read')],
    [
      ({ diagnostics }) => diagnostics.notices.push({ kind: 'stream-broke', at: 1 }),
      both('1 break interrupted the event stream'),
    ],
    [({ steps }) => (steps[1].cost = null), ['max-cost: the figure is unknown: 1 step had no price']],
  ]
  assert.deepEqual(
    await Promise.all(cases.map(([change], index) => breaches(`case${index}`, change))),
    cases.map(([, expected]) => expected),
  )
})
