// A run's charts, drawn by uPlot: context and cost per step, and the timeline of its sessions.
//
// No step is averaged away: each has a bar at least two pixels wide. The colours suit light, dark and paper alike.

/* global uPlot */

import { overview } from './data.js'
import { briefCount, duration, money, word } from './format.js'
import { TICKS } from './night-timeline.js'
import { adjust, here, route } from './route.js'
import { chosenStep } from './step.js'
import { html, nothing, render } from './vendor/lit-html.min.js'
import { card, MARK_SIGNS, markLabel, stepMarks, swatch, whoseStep } from './widgets.js'

/** @import { Run, Step, Steps } from './data.js' */
/** @typedef {[from: number, to: number]} Range */

const FONT = 'system-ui, sans-serif'
const CONTEXT_MARKS = ['lostCache', 'compaction', 'reverted']
/** In CSS pixels. */
const [LANE, MARK_ROW, REACH] = [38, 22, 4]
/** A canvas can't be much taller. */
const MOST_LANES = 100

const colour = (/** @type {string} */ name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`)

/** @type {{ steps: Steps, plots: Plot[], step?: Step } | undefined} */
let current

/** @type {(run: Run, steps: Steps) => { perStep: unknown, timeline: unknown }} */
export function chartsOf(run, steps) {
  const zooms = {
    steps: new Zoom('zoom', [0.5, steps.all.length + 0.5], 4),
    time: new Zoom('span', [0, run.duration.value || 1], 20),
  }
  if (current?.steps !== steps) {
    for (const plot of current?.plots ?? []) plot.destroy()
    current = {
      steps,
      plots: [contextPlot(steps, zooms.steps), costPlot(steps, zooms.steps), timelinePlot(steps, zooms.time)],
    }
  }
  const step = chosenStep(steps)
  if (step && step !== current.step) {
    zooms.steps.reveal(step.number)
    zooms.time.reveal(step.start)
  }
  current.step = step
  const [context, cost, timeline] = current.plots.map((plot) => plot.update())
  const occurring = new Set(steps.all.flatMap(({ marks }) => marks))
  const marks = (isShown) =>
    overview()
      .names.marks.filter((mark) => occurring.has(mark) && isShown(mark))
      .map((mark) => markLabel(mark))
  const waits = overview().names.waits.filter((_, index) => steps.lanes.some(({ kinds }) => kinds.includes(index)))
  const subagents = word('Shaded: subagents.', '阴影部分为子代理。')
  const hint = word('Click for a step; drag to zoom.', '点击查看步骤，拖动可放大。')
  const cut = word(
    `The first ${MOST_LANES} of ${steps.lanes.length} sessions.`,
    `共 ${steps.lanes.length} 个会话，显示前 ${MOST_LANES} 个。`,
  )

  const perStep = html`<div class="controls">
      <p class="legend">
        ${swatch('cached', word('read from the cache', '缓存命中'))}
        ${swatch('uncached', word('not cached', '未命中缓存'))} ${marks(isContextMark)}
        ${steps.lanes.length > 1 ? subagents : nothing}
      </p>
      ${zooms.steps.buttons(step?.number)}
    </div>
    ${context}
    <h2>
      ${steps.isPriced ? word('Cost per step', '每步费用') : word('Tokens per step, less cache reads', '每步 token（不含缓存读取）')}
    </h2>
    <p class="legend">${marks((mark) => !isContextMark(mark))}</p>
    ${cost}
    <p class="note hint">${hint}</p>`
  const overTime = html`<div class="controls">
      <p class="legend">${waits.map(({ key, name }) => swatch(key, name))}</p>
      ${zooms.time.buttons(step?.start)}
    </div>
    <div class="lanes">${timeline}</div>
    ${steps.lanes.length > MOST_LANES ? html`<p class="note">${cut}</p>` : nothing}`
  const peak =
    run.peakContext.value === null
      ? ''
      : word(`, peaking at ${run.peakContext.text} tokens`, `（峰值 ${run.peakContext.text} token）`)
  return {
    perStep: card('per-step', word('Context per step', '每步上下文') + peak, perStep),
    timeline: card('timeline', word('Timeline', '时间线'), overTime),
  }
}

const isContextMark = (/** @type {{ key: string }} */ { key }) => CONTEXT_MARKS.includes(key)

/** The part of an axis that is in view. The address keeps it under `key`. */
class Zoom {
  /** @param {string} key @param {Range} whole @param {number} narrowest */
  constructor(key, whole, narrowest) {
    Object.assign(this, { key, whole, narrowest })
  }

  /** @returns {Range} */
  get range() {
    const [from, to] = (route()[this.key] ?? '').split('_').map(Number)
    return from < to ? this.#fit((from + to) / 2, to - from) : this.whole
  }

  /** @param {number} middle @param {number} width */
  show(middle, width) {
    adjust(this.#changes(middle, width))
  }

  /** Moves to `value` if that is out of view. It is called while the page is drawn, so it asks for no drawing. */
  reveal(/** @type {number} */ value) {
    const [from, to] = this.range
    if (value < from || value > to) history.replaceState(null, '', here(this.#changes(value, to - from)))
  }

  /** Zooming keeps `focus` in the middle. */
  buttons(/** @type {number | undefined} */ focus) {
    const [from, to] = this.range
    const [middle, width, isWhole] = [(from + to) / 2, to - from, !route()[this.key]]
    const button = (name, sign, label, isOff, ...view) =>
      html`<button name=${name} aria-label=${label} ?disabled=${isOff} @click=${() => this.show(...view)}>
        ${sign}
      </button>`
    return html`<span class="zoom">
      ${button('earlier', '‹', word('Earlier', '向前'), from <= this.whole[0], middle - width / 2, width)}
      ${button('later', '›', word('Later', '向后'), to >= this.whole[1], middle + width / 2, width)}
      ${button('in', '+', word('Zoom in', '放大'), width <= this.narrowest, focus ?? middle, width / 2)}
      ${button('out', '−', word('Zoom out', '缩小'), isWhole, middle, width * 2)}
      ${button('all', word('All', '全部'), word('Show all', '显示全部'), isWhole, middle, Infinity)}
    </span>`
  }

  /** @type {(middle: number, width: number) => Range} */
  #fit(middle, width) {
    const [first, last] = this.whole
    const fitting = Math.min(Math.max(width, this.narrowest), last - first)
    const from = Math.min(Math.max(middle - fitting / 2, first), last - fitting) || first
    return [from, from + fitting]
  }

  #changes(/** @type {number} */ middle, /** @type {number} */ width) {
    const range = this.#fit(middle, width).map((end) => Math.round(end * 10) / 10)
    return { [this.key]: width >= this.whole[1] - this.whole[0] ? null : range.join('_') }
  }
}

/** A uPlot that follows its element's width and a `Zoom`, and on which pointing finds a step. */
class Plot {
  element = Object.assign(document.createElement('div'), { className: 'plot', role: 'img' })
  #tip = Object.assign(document.createElement('div'), { className: 'tip', hidden: true })
  #observer = new ResizeObserver(() => this.#resize())
  #chart

  /**
   * @param {{ id: string, label: string, zoom: Zoom, height: number, data: unknown[], options: object,
   *   paint: (chart: any) => void, stepAt: (chart: any, left: number, top: number) => Step | undefined }} design
   */
  constructor(design) {
    this.design = design
    Object.assign(this.element, { id: design.id, ariaLabel: design.label })
    this.element.style.minHeight = `${design.height}px`
    this.#observer.observe(this.element)
  }

  update() {
    const [min, max] = this.design.zoom.range
    this.#chart?.setScale('x', { min, max })
    return this.element
  }

  destroy() {
    this.#observer.disconnect()
    this.#chart?.destroy()
  }

  #resize() {
    const size = { width: this.element.clientWidth, height: this.design.height }
    // On paper the canvas is scaled instead, since there is no time to draw it again.
    if (size.width === 0 || matchMedia('print').matches) return
    if (this.#chart) return this.#chart.setSize(size)
    const { zoom, data, options, paint, stepAt } = this.design
    const zoomToSelection = (chart) => {
      const [from, to] = [0, chart.select.width].map((offset) => chart.posToVal(chart.select.left + offset, 'x'))
      chart.setSelect({ width: 0, height: 0 }, false)
      if (from < to) zoom.show((from + to) / 2, to - from)
    }
    const chart = new uPlot(
      {
        ...size,
        ...options,
        legend: { show: false },
        scales: { x: { time: false, range: () => zoom.range }, ...options.scales },
        cursor: {
          y: false,
          points: { show: false },
          drag: { setScale: false, dist: 6 },
          bind: { dblclick: () => null },
        },
        hooks: { draw: [paint], setSelect: [zoomToSelection], setCursor: [(own) => this.#point(own)] },
      },
      data,
      this.element,
    )
    chart.over.append(this.#tip)
    chart.over.addEventListener('click', ({ offsetX, offsetY }) => {
      const step = stepAt(chart, offsetX, offsetY)
      if (step) location.hash = here({ step: step.number })
    })
    this.#chart = chart
  }

  #point(chart) {
    const { left, top } = chart.cursor
    const step = left >= 0 ? this.design.stepAt(chart, left, top) : undefined
    this.#tip.hidden = !step
    if (!step) return
    const [context, fresh] = [step.context, step.uncached].map(briefCount)
    const content = html`<b>${word('Step', '步骤')} ${step.number} · ${whoseStep(step)}</b>
      <span>${money(step.listCost, step.isEstimate)} · ${duration(step.duration)}</span>
      <span>${word(`context ${context}, not cached ${fresh}`, `上下文 ${context}，未命中缓存 ${fresh}`)}</span>
      ${stepMarks(step)}`
    render(content, this.#tip)
    const [width, height] = [this.#tip.offsetWidth, this.#tip.offsetHeight]
    this.#tip.style.left = `${Math.max(0, left + width + 12 > chart.over.clientWidth ? left - width - 12 : left + 12)}px`
    this.#tip.style.top = `${Math.max(0, Math.min(top, chart.over.clientHeight - height))}px`
  }
}

/** @type {(more: object) => object} */
const axis = (more) => ({
  font: `11px ${FONT}`,
  stroke: colour('axis'),
  grid: { stroke: colour('rule'), width: 1 },
  ticks: { show: false },
  ...more,
})

/**
 * Paints inside the plot's area alone.
 * @type {(chart: any, paint: (canvas: CanvasRenderingContext2D) => void) => void}
 */
function within({ ctx, bbox }, paint) {
  ctx.save()
  ctx.beginPath()
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height)
  ctx.clip()
  paint(ctx)
  ctx.restore()
}

/**
 * The gravest marks are painted last, and so are on top.
 * @type {(canvas: CanvasRenderingContext2D, steps: Step[], isShown: (mark: any) => boolean, place: (step: Step) => Range) => void}
 */
function paintMarks(canvas, steps, isShown, place) {
  Object.assign(canvas, {
    font: `bold ${12 * devicePixelRatio}px ${FONT}`,
    textAlign: 'center',
    textBaseline: 'middle',
  })
  const marked = steps.filter((step) => step.marks.length > 0)
  for (const mark of overview().names.marks.filter(isShown).toReversed()) {
    canvas.fillStyle = colour(mark.key)
    for (const step of marked)
      if (step.marks.find(isShown) === mark) canvas.fillText(MARK_SIGNS[mark.key], ...place(step))
  }
}

/** @type {(steps: Steps, zoom: Zoom) => Plot} */
const contextPlot = (steps, zoom) =>
  stepPlot(steps, zoom, {
    id: 'context-chart',
    label: word('Context per step', '每步上下文'),
    height: 210,
    series: { context: 'cached', uncached: 'uncached' },
    format: briefCount,
    isShown: isContextMark,
  })

/** @type {(steps: Steps, zoom: Zoom) => Plot} */
const costPlot = (steps, zoom) =>
  stepPlot(steps, zoom, {
    id: 'cost-chart',
    label: word('Cost per step', '每步费用'),
    height: 170,
    series: { weight: 'spend' },
    format: steps.isPriced ? (millionths) => `$${Number((millionths / 1e6).toFixed(6))}` : briefCount,
    isShown: (mark) => !isContextMark(mark),
  })

/**
 * `series` has the colour of each figure of a step, from back to front.
 * @type {(steps: Steps, zoom: Zoom, design: Record<string, any>) => Plot}
 */
function stepPlot(steps, zoom, { series, format, isShown, ...design }) {
  const figures = Object.keys(series)
  const [spaced, dense] = [0.8, 1].map((share) => uPlot.paths.bars({ size: [share, 48, 2] }))
  const paths = (chart, ...rest) =>
    (chart.bbox.width / (chart.scales.x.max - chart.scales.x.min) > 5 ? spaced : dense)(chart, ...rest)
  const paint = (chart) =>
    within(chart, (canvas) => {
      const [x, { top, height }] = [(number) => chart.valToPos(number, 'x', true), chart.bbox]
      const band = (first, count, least) =>
        canvas.fillRect(x(first - 0.5), top, Math.max(x(count) - x(0) - least, 2), height)
      canvas.fillStyle = colour('shade')
      for (const lane of steps.lanes.slice(1)) if (lane.first) band(lane.first, lane.count, 1)
      canvas.fillStyle = colour('compaction')
      for (const { number, marks } of steps.all)
        if (marks.some((mark) => mark.key === 'compaction' && isShown(mark)))
          canvas.fillRect(x(number), top, devicePixelRatio, height)
      canvas.fillStyle = colour('chosen')
      if (chosenStep(steps)) band(chosenStep(steps).number, 1, 0)
      paintMarks(canvas, steps.all, isShown, (step) => [x(step.number), top + (MARK_ROW / 2) * devicePixelRatio])
    })
  // Of the steps that share the pixels under the pointer, the one that stands out is meant.
  const stepAt = (chart, left, top) => {
    const [from, under, to] = [-REACH, 0, REACH].map((offset) => Math.round(chart.posToVal(left + offset, 'x')))
    const near = to - from > 1 ? steps.all.slice(Math.max(from - 1, 0), to) : [steps.all[under - 1]]
    const marked = top < MARK_ROW ? near.find((step) => step?.marks.some(isShown)) : undefined
    return marked ?? near.toSorted((left, right) => right[figures.at(-1)] - left[figures.at(-1)])[0]
  }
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
    series: [{}, ...figures.map((key) => ({ fill: colour(series[key]), width: 0, points: { show: false }, paths }))],
  }
  const data = ['number', ...figures].map((key) => steps.all.map((step) => step[key] ?? null))
  return new Plot({ ...design, zoom, data, options, paint, stepAt })
}

/** @type {(steps: Steps, zoom: Zoom) => Plot} */
function timelinePlot(steps, zoom) {
  const lanes = steps.lanes.slice(0, MOST_LANES)
  const paint = (chart) =>
    within(chart, (canvas) => {
      const [x, ratio] = [(at) => chart.valToPos(at, 'x', true), devicePixelRatio]
      const [colours, chosen] = [overview().names.waits.map(({ key }) => colour(key)), chosenStep(steps)]
      for (const [row, lane] of lanes.entries()) {
        const y = (offset) => chart.bbox.top + (row * LANE + offset) * ratio
        let at = 0
        for (const [index, length] of lane.lengths.entries()) {
          canvas.fillStyle = colours[lane.kinds[index]] ?? 'transparent'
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
  const stepAt = (chart, left, top) => {
    const [at, own] = [chart.posToVal(left, 'x'), lanes[Math.floor(top / LANE)]?.steps ?? []]
    return own.findLast((step) => step.start <= at) ?? own[0]
  }
  const label = (at) =>
    `+${duration(at)
      .replace(/\.0s$/, 's')
      .replace(/(?<=[mh])00[sm]$/, '')}`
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
