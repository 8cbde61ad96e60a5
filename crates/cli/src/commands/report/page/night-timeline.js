// When each job ran. Each batch has its own axis, because a shared one would mostly show the day between two nights.

import { clock, runName, word } from './format.js'
import { elsewhere } from './route.js'
import { html, nothing } from './vendor/lit-html.min.js'
import { card, folded, outcomeName } from './widgets.js'

/** @import { RunEntry } from './embedded.js' */

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000]
/** Round lengths of time, for the ticks of an axis. */
export const TICKS = [
  ...[1, 10, 100].flatMap((unit) => [unit, 2 * unit, 5 * unit]),
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((times) => times * unit)),
  ...[1, 2, 3, 6, 12].map((times) => times * HOUR),
  ...[1, 2, 7, 14, 28, 91, 364].map((times) => times * DAY),
]
const MOST_TICKS = 6

/** @type {<Key>(runs: RunEntry[], keyOf: (run: RunEntry) => Key) => Map<Key, RunEntry[]>} */
function grouped(runs, keyOf) {
  const groups = new Map()
  for (const run of runs) {
    if (!groups.has(keyOf(run))) groups.set(keyOf(run), [])
    groups.get(keyOf(run)).push(run)
  }
  return groups
}

const endOf = (/** @type {RunEntry} */ run) => run.start.value + run.duration.value

/**
 * Groups runs by batch. The batch that began last comes first, so a late rerun moves none. In each, the latest run does.
 * @type {(runs: RunEntry[]) => Map<string | null, RunEntry[]>}
 */
export function byBatch(runs) {
  const latestFirst = runs.toSorted((left, right) => endOf(right) - endOf(left))
  const began = (/** @type {RunEntry[]} */ own) => own.reduce((at, run) => Math.min(at, run.start.value), Infinity)
  return new Map(
    [...grouped(latestFirst, (run) => run.batch)].toSorted(([, left], [, right]) => began(right) - began(left)),
  )
}

/**
 * Shares runs, in the order of their starts, among tracks in which none overlaps another.
 * @type {(runs: RunEntry[]) => RunEntry[][]}
 */
function tracks(runs) {
  /** @type {RunEntry[][]} */
  const all = []
  for (const run of runs) {
    const free = all.find((track) => endOf(track[track.length - 1]) <= run.start.value)
    if (free) free.push(run)
    else all.push([run])
  }
  return all
}

/** @type {(runs: RunEntry[]) => unknown} */
export function nightTimeline(runs) {
  const batches = [...byBatch(runs)]
  const [shown, more] = folded('timeline', batches, 1)
  /** @type {(batch: string | null) => unknown} */
  const heading = (batch) =>
    batches.length > 1 ? html`<h3>${batch ?? word('(no batch)', '（无批次）')}</h3>` : nothing
  const content = html`${shown.map(([batch, own]) => html`${heading(batch)}${chart(batch, own)}`)}${more}`
  return card('timeline', word('When the jobs ran', '任务时间线'), content)
}

/** @type {(batch: string | null, runs: RunEntry[]) => unknown} */
function chart(batch, runs) {
  const inOrder = runs.toSorted((left, right) => left.start.value - right.start.value)
  const [from, { utcOffset }] = [inOrder[0].start.value, inOrder[0]]
  const length = Math.max(endOf(runs[0]) - from, SECOND)
  const percent = (/** @type {number} */ millis) => `${(100 * millis) / length}%`
  const interval = TICKS.find((tick) => length / tick <= MOST_TICKS && tick >= SECOND) ?? length / MOST_TICKS
  const first = Math.ceil((from + utcOffset) / interval) * interval - utcOffset
  // A label at the very end would stick out of the card, and shrink a printout.
  const last = from + length * 0.92
  const ticks = Array.from({ length: (last - first) / interval + 1 }, (_, index) => first + index * interval)
  const part = interval >= DAY ? [0, 10] : length > DAY ? [5, 16] : [11, interval < MINUTE ? 19 : 16]
  const bar = (/** @type {RunEntry} */ run) => {
    const label = `${runName(run)}: ${outcomeName(run.outcome)}, ${run.start.text}, ${run.duration.text}, ${run.listCost.text}`
    const place = `left: ${percent(run.start.value - from)}; width: ${percent(run.duration.value)}`
    return html`<a
      class=${run.outcome}
      style=${place}
      href=${elsewhere({ run: run.id })}
      title=${label}
      aria-label=${label}
    >
      <span>${outcomeName(run.outcome)} · ${run.duration.text}</span>
    </a>`
  }
  const [shown, more] = folded(`timeline ${batch}`, [...grouped(inOrder, (run) => run.job ?? run).values()], 30)
  return html`<div class="gantt">
      <div class="axis">
        ${ticks.map((at) => html`<span style="left: ${percent(at - from)}">${clock(at, utcOffset).slice(...part)}</span>`)}
      </div>
      ${shown.map(
        (own) =>
          html`<span class="label">${runName(own[0])}</span>
            <div>${tracks(own).map((track) => html`<div class="track">${track.map(bar)}</div>`)}</div>`,
      )}
    </div>
    ${more}`
}
