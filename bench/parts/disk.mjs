// What a very large session costs when it is listed, when it is loaded, and when its host ends.

import { probe, row, show } from '../measure.mjs'

export function disk() {
  const { idleMs, runningMs, lagMs } = probe('Node', ['listing', 10_000])
  row(
    '`list` on 10,000 steps at work, over at rest',
    `${show(runningMs)} ms, ${show(idleMs)} ms`,
    runningMs / idleMs,
    1.2,
  )
  row('The longest that `list` was behind, ms', '', lagMs, 2000)
  const { own, other, saved } = probe('Node', ['loading', 30_000])
  row(
    'Until an event is logged while 30,000 steps load, ms',
    `its own ${show(own)}, another session's ${show(other)}; loaded and saved after ${show(saved)}`,
    Math.max(own, other),
    250,
  )
  const { ms, leftovers, isWritten, said } = probe('Node', ['late-dispose', 100_000])
  if (!isWritten && !said) throw new Error('`dispose()` neither wrote the snapshot nor said so')
  row('Files left by `dispose()` at 100,000 steps', `${show(ms)} ms: ${said ?? 'all was written'}`, leftovers, 0)
}
