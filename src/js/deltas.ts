// Holds 1.x's deltas, which are nineteen in twenty events. Written in a row, they cost a fifth of what they do singly.

import { attempt, type Loose, type Wire } from './wire.js'

/** With the recorder's own tick, text waits less than a second. */
const TICK_MS = 900
const MAX_HELD = 1024

export function holdDeltas(wire: Wire): { hold(delta: Loose): void; release(skipped?: string): void } {
  const held: Loose[] = Array.from({ length: MAX_HELD })
  let [count, limit, since] = [0, 1, 0]
  let ticker: NodeJS.Timeout | undefined

  /** The next delta is timed if `nextLimit` is 1. The others count as coming when the last were written. */
  function write(nextLimit: number, skipped?: string): void {
    const length = count
    count = 0
    limit = nextLimit
    if (length > 0) wire.deltas(held, length, since, skipped)
  }

  function atLimit(): void {
    if (count === MAX_HELD) write(MAX_HELD)
    limit = MAX_HELD
    since = Date.now()
    ticker ??= setInterval(() => attempt(tick), TICK_MS).unref()
  }

  function tick(): void {
    if (count === 0) ticker = void clearInterval(ticker)
    write(count === 0 ? 1 : MAX_HELD)
    wire.endJoins()
    since = Date.now()
  }

  return {
    hold(delta) {
      held[count++] = delta
      if (count === limit) atLimit()
    },
    release: (skipped) => write(1, skipped),
  }
}
