// What a run's charts share, on top of uPlot. Their colours suit light, dark and paper alike.

/* global uPlot */

import { overview } from './data.js'
import { briefCount, duration, money, word } from './format.js'
import { here } from './route.js'
import { html, render } from './vendor/lit-html.min.js'
import { MARK_SIGNS, stepMarks, whoseStep } from './widgets.js'

/** @import { Step } from './data.js' */
/** @import { NamedMark } from './embedded.js' */
/** @import { Range, Zoom } from './zoom.js' */

/**
 * @typedef {object} Design
 * @property {string} id
 * @property {string} label
 * @property {Zoom} zoom
 * @property {number} height
 * @property {uPlot.AlignedData} data
 * @property {Omit<uPlot.Options, 'width' | 'height'>} options
 * @property {(chart: uPlot) => void} paint Draws on top of what uPlot has drawn.
 * @property {(chart: uPlot, left: number, top: number) => Step | undefined} stepAt Finds the step under the pointer.
 */

export const FONT = 'system-ui, sans-serif'

/** @type {(name: string) => string} */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`)

/** A uPlot that follows its element's width and a `Zoom`, and on which pointing finds a step. */
export class Plot {
  element = Object.assign(document.createElement('div'), { className: 'plot', role: 'img' })
  #tip = Object.assign(document.createElement('div'), { className: 'tip', hidden: true })
  #observer = new ResizeObserver(() => this.#resize())
  /** @type {uPlot | undefined} */
  #chart

  /** @param {Design} design */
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
    /** @type {(chart: uPlot) => void} */
    const zoomToSelection = (chart) => {
      const [from, to] = [0, chart.select.width].map((offset) => chart.posToVal(chart.select.left + offset, 'x'))
      chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false)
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

  /** @param {uPlot} chart */
  #point(chart) {
    const { left = -1, top = -1 } = chart.cursor
    const step = left >= 0 ? this.design.stepAt(chart, left, top) : undefined
    this.#tip.hidden = !step
    if (!step) return
    const [context, fresh] = [step.context, step.uncached].map(briefCount)
    const content = html`<b>${word('Step', '步骤')} ${step.number} · ${whoseStep(step)}</b>
      <span>${money(step.listCost)} · ${duration(step.duration)}</span>
      <span>${word(`context ${context}, not cached ${fresh}`, `上下文 ${context}，未命中缓存 ${fresh}`)}</span>
      ${stepMarks(step)}`
    render(content, this.#tip)
    const [width, height] = [this.#tip.offsetWidth, this.#tip.offsetHeight]
    this.#tip.style.left = `${Math.max(0, left + width + 12 > chart.over.clientWidth ? left - width - 12 : left + 12)}px`
    this.#tip.style.top = `${Math.max(0, Math.min(top, chart.over.clientHeight - height))}px`
  }
}

/** @type {(more: uPlot.Axis) => uPlot.Axis} */
export const axis = (more) => ({
  font: `11px ${FONT}`,
  stroke: colour('axis'),
  grid: { stroke: colour('rule'), width: 1 },
  ticks: { show: false },
  ...more,
})

/**
 * Clips what `paint` draws to the plot's area.
 * @type {(chart: uPlot, paint: (canvas: CanvasRenderingContext2D) => void) => void}
 */
export function within({ ctx, bbox }, paint) {
  ctx.save()
  ctx.beginPath()
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height)
  ctx.clip()
  paint(ctx)
  ctx.restore()
}

/**
 * Paints each step's most serious mark. The serious ones are painted last, so that they are on top.
 * @type {(canvas: CanvasRenderingContext2D, steps: Step[], isShown: (mark: NamedMark) => boolean, place: (step: Step) => Range) => void}
 */
export function paintMarks(canvas, steps, isShown, place) {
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
