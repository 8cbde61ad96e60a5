// Context and cost per step. No step is averaged away: each has a bar at least two pixels wide.

/* global uPlot */

import { briefCount, moneyOnAxis, word } from './format.js'
import { axis, colour, paintMarks, Plot, within } from './plot.js'
import { chosenStep } from './step.js'

/** @import { Steps } from './data.js' */
/** @import { NamedMark } from './embedded.js' */
/** @import { Design } from './plot.js' */
/** @import { Zoom } from './zoom.js' */

/** In CSS pixels: the row of marks, and how far from the pointer a step may be. */
const [MARK_ROW, REACH] = [22, 4]

/** @type {(mark: NamedMark) => boolean} */
export const isContextMark = ({ key }) => ['lostCache', 'compaction', 'reverted'].includes(key)

/** @type {(steps: Steps, zoom: Zoom) => Plot} */
export const contextPlot = (steps, zoom) =>
  stepPlot(steps, zoom, {
    id: 'context-chart',
    label: word('Context per step', '每步上下文'),
    height: 210,
    series: [
      { figure: 'context', fill: 'cached' },
      { figure: 'uncached', fill: 'uncached' },
    ],
    format: briefCount,
    isShown: isContextMark,
  })

/** @type {(steps: Steps, zoom: Zoom) => Plot} */
export const costPlot = (steps, zoom) =>
  stepPlot(steps, zoom, {
    id: 'cost-chart',
    label: word('Cost per step', '每步费用'),
    height: 170,
    series: [{ figure: 'weight', fill: 'spend' }],
    format: steps.isPriced ? moneyOnAxis : briefCount,
    isShown: (mark) => !isContextMark(mark),
  })

/**
 * @typedef {object} Bars
 * @property {{ figure: 'context' | 'uncached' | 'weight', fill: string }[]} series From back to front.
 * @property {(value: number) => string} format Labels a tick of the y axis.
 * @property {(mark: NamedMark) => boolean} isShown
 */

/** @type {(steps: Steps, zoom: Zoom, design: Bars & Pick<Design, 'id' | 'label' | 'height'>) => Plot} */
function stepPlot(steps, zoom, { series, format, isShown, ...design }) {
  const front = series[series.length - 1].figure
  const [spaced, dense] = [0.8, 1].map((share) => uPlot.paths.bars?.({ size: [share, 48, 2] }))
  /** @type {uPlot.Series.PathBuilder} */
  const paths = (chart, ...rest) => {
    const { min = 0, max = 0 } = chart.scales.x
    return (chart.bbox.width / (max - min) > 5 ? spaced : dense)?.(chart, ...rest) ?? null
  }
  /** @type {Design['paint']} */
  const paint = (chart) =>
    within(chart, (canvas) => {
      const { top, height } = chart.bbox
      const x = (/** @type {number} */ number) => chart.valToPos(number, 'x', true)
      /** @type {(first: number, count: number, least: number) => void} */
      const band = (first, count, least) =>
        canvas.fillRect(x(first - 0.5), top, Math.max(x(count) - x(0) - least, 2), height)
      canvas.fillStyle = colour('shade')
      for (const lane of steps.lanes.slice(1)) if (lane.first) band(lane.first, lane.count, 1)
      canvas.fillStyle = colour('compaction')
      for (const { number, marks } of steps.all)
        if (marks.some((mark) => mark.key === 'compaction' && isShown(mark)))
          canvas.fillRect(x(number), top, devicePixelRatio, height)
      canvas.fillStyle = colour('chosen')
      const chosen = chosenStep(steps)
      if (chosen) band(chosen.number, 1, 0)
      paintMarks(canvas, steps.all, isShown, (step) => [x(step.number), top + (MARK_ROW / 2) * devicePixelRatio])
    })
  // Several steps can share the pixels under the pointer. The reader most likely means the marked or the tallest one.
  /** @type {Design['stepAt']} */
  const stepAt = (chart, left, top) => {
    const [from, under, to] = [-REACH, 0, REACH].map((offset) => Math.round(chart.posToVal(left + offset, 'x')))
    const near = to - from > 1 ? steps.all.slice(Math.max(from - 1, 0), to) : [steps.all[under - 1]]
    const marked = top < MARK_ROW ? near.find((step) => step?.marks.some(isShown)) : undefined
    return marked ?? near.toSorted((one, other) => (other[front] ?? 0) - (one[front] ?? 0))[0]
  }
  /** @type {Design['options']} */
  const options = {
    padding: [4, 8, 0, 0],
    scales: { y: { range: (_, __, max) => [0, (max || 1) * 1.22] } },
    axes: [
      axis({
        size: 26,
        grid: { show: false },
        incrs: [1, 10, 100, 1e3, 1e4, 1e5].flatMap((unit) => [unit, 2 * unit, 5 * unit]),
      }),
      axis({ size: 50, gap: 2, values: (_, ticks) => ticks.map(format) }),
    ],
    series: [{}, ...series.map(({ fill }) => ({ fill: colour(fill), width: 0, points: { show: false }, paths }))],
  }
  /** @type {Design['data']} */
  const data = [
    steps.all.map(({ number }) => number),
    ...series.map(({ figure }) => steps.all.map((step) => step[figure] ?? null)),
  ]
  return new Plot({ ...design, zoom, data, options, paint, stepAt })
}
