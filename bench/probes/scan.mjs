import { Session } from '../../__test__/support/events.mjs'
import { directory, openRuntime, readSnapshot } from './support.mjs'

/** Until a round is on disk with its count of lines: the first, one that edits a file, and one that only lists. */
export default async function () {
  const [runtime, session] = [await openRuntime(), new Session('ses_scan', { directory })]
  const timeOf = (events) => {
    const began = performance.now()
    for (const event of events) runtime.event({ event })
    runtime.flush()
    return performance.now() - began
  }
  return {
    cold: timeOf([...session.create(), ...session.round('Look')]),
    warm: timeOf(session.round('Edit', { tool: ['edit', { filePath: 'F0.ets' }, ''] })),
    unchanged: timeOf(session.round('List', { tool: ['bash', { command: 'ls -R' }, ''] })),
    lines: readSnapshot().codeStats.businessCodeLines,
  }
}
