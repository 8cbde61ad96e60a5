// Files that a release stored open whole in every later one. Never regenerate a fixture: add a folder for a new
// format. Each session was recorded from a real host; its snapshot is from mid-step, and its log goes on to the end.

import assert from 'node:assert/strict'
import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { root } from './support/files.mjs'
import { Recording } from './support/recording.mjs'

/** What the model billed. Every format holds the same two sessions. */
const SESSIONS = [
  { host: '1.x', id: 'ses_d50ed2d6cffe1Kqle5Hwx8kbJt', tokens: 18_026, cost: 0.0206466 },
  { host: '2.x', id: 'ses_d50ed14dcffeN295HgVLTQuBMr', tokens: 22_127, cost: 0.0251085 },
]
const STORED = ['format-1', 'format-2', 'format-3'].flatMap((format) =>
  SESSIONS.map((session) => ({ format, ...session })),
)

for (const { format, host, id, tokens, cost } of STORED) {
  const without = (missing) => {
    const command = new Command()
    cpSync(join(root, '__test__/fixtures', format), command.base, { recursive: true })
    if (missing) rmSync(join(command.base, missing), { recursive: true })
    return command
  }

  test(`${format} from ${host} opens and goes on`, async () => {
    for (const command of [without(), without('metrics')]) {
      const { status, totals, steps, subagents, builds } = await command.json('export', id, '--with-text')
      assert.deepEqual([status, totals.tokens.total, totals.cost], ['completed', tokens, cost])
      assert.deepEqual(
        [steps[0].text, subagents[0].steps[0].text, builds[0].result],
        ['Asking for help.', 'Building now.', 'failed'],
      )
      const resumed = new Recording({ dirs: command.dirs }).save(new Session(id).round('more')).read(id)
      assert.deepEqual(
        [resumed.steps.slice(0, -1), resumed.totals.own.tokens.total],
        [steps, totals.own.tokens.total + 135],
      )
    }
    const { status, steps, subagents } = await without('events').json('export', id, '--with-text')
    assert.deepEqual(
      [status, steps[0].reasoning, subagents[0].steps[0].text.slice(0, 8)],
      ['aborted', 'Delegate.', 'Building'],
    )
  })
}
