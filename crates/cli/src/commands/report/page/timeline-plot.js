// A run's timeline: a lane for each session, coloured by what it waited for.

import { overview } from './data.js'
import { duration, word } from './format.js'
import { TICKS } from './night-timeline.js'
import { axis, colour, FONT, paintMarks, Plot, within } from './plot.js'
import { chosenStep } from './step.js'

/** @import { Steps } from './data.js' */
/** @import { Design } from './plot.js' */
/** @import { Zoom } from './zoom.js' */

/** In CSS pixels. */
const LANE = 38
/** Browsers limit the height of a canvas, so later lanes are left out. */
export const MOST_LANES = 100

/** @type {(steps: Steps, zoom: Zoom) => Plot} */
export function timelinePlot(steps, zoom) {
  const lanes = steps.lanes.slice(0, MOST_LANES)
  /** @type {Design['paint']} */
  const paint = (chart) =>
    within(chart, (canvas) => {
      const [x, ratio] = [(/** @type {number} */ at) => chart.valToPos(at, 'x', true), devicePixelRatio]
      const [colours, chosen] = [overview().names.waits.map(({ key }) => colour(key)), chosenStep(steps)]
      for (const [row, lane] of lanes.entries()) {
        const y = (/** @type {number} */ offset) => chart.bbox.top + (row * LANE + offset) * ratio
        let at = 0
        for (const [index, length] of lane.lengths.entries()) {
          canvas.fillStyle = colours[Number(lane.kinds[index])] ?? 'transparent'
          canvas.fillRect(x(at), y(16), x(at + length) - x(at), 11 * ratio)
          at += length
        }
        const name = lane.name ? [lane.name, lane.title].filter(Boolean).join(': ') : word('main session', '主会话')
        Object.assign(canvas, {
          font: `${11 * ratio}px ${FONT}`,
          textAlign: 'left',
          textBaseline: 'middle',
          fillStyle: colour('axis'),
        })
        canvas.fillText(name, chart.bbox.left + lane.depth * 10 * ratio, y(9))
        canvas.fillStyle = colour('chosen')
        if (chosen?.lane === lane)
          canvas.fillRect(x(chosen.start), y(0), Math.max(x(chosen.duration) - x(0), 3), LANE * ratio)
        paintMarks(
          canvas,
          lane.steps,
          () => true,
          (step) => [x(step.start + step.duration / 2), y(32)],
        )
      }
    })
  /** @type {Design['stepAt']} */
  const stepAt = (chart, left, top) => {
    const [at, own] = [chart.posToVal(left, 'x'), lanes[Math.floor(top / LANE)]?.steps ?? []]
    return own.findLast((step) => step.start <= at) ?? own[0]
  }
  const label = (/** @type {number} */ at) =>
    `+${duration(at)
      .replace(/\.0s$/, 's')
      .replace(/(?<=[mh])00[sm]$/, '')}`
  /** @type {Design['options']} */
  const options = {
    padding: [0, 16, 0, 12],
    scales: { y: { range: [0, 1] } },
    axes: [
      axis({
        side: 0,
        size: 24,
        space: 70,
        incrs: TICKS,
        values: (_, ticks) => ticks.map((at) => (at ? label(at) : '0')),
      }),
      { show: false },
    ],
    series: [{}, {}],
  }
  const design = { id: 'timeline-chart', label: word('What each session waited for, over time', '各会话的时间分布') }
  return new Plot({
    ...design,
    zoom,
    height: lanes.length * LANE + 26,
    data: [zoom.whole, [null, null]],
    options,
    paint,
    stepAt,
  })
}
