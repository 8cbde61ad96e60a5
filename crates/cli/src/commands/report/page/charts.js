// The cards that hold a run's charts. A chart is kept when the page is drawn again, until another run is shown.

import { overview } from './data.js'
import { word } from './format.js'
import { contextPlot, costPlot, isContextMark } from './step-plots.js'
import { chosenStep } from './step.js'
import { MOST_LANES, timelinePlot } from './timeline-plot.js'
import { html, nothing } from './vendor/lit-html.min.js'
import { card, markLabel, swatch } from './widgets.js'
import { Zoom } from './zoom.js'

/** @import { Step, Steps } from './data.js' */
/** @import { NamedMark, RunEntry } from './embedded.js' */
/** @import { Plot } from './plot.js' */

/** More lanes than these scroll. Fewer don't, since a box that scrolls would cut off a tooltip taller than itself. */
const LANES_IN_SIGHT = 10

/** @type {{ steps: Steps, plots: Plot[], step?: Step } | undefined} */
let current

/** @type {(run: RunEntry, steps: Steps) => { perStep: unknown, timeline: unknown }} */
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
  /** @type {(isShown: (mark: NamedMark) => boolean) => unknown} */
  const marks = (isShown) =>
    overview()
      .names.marks.filter((mark) => occurring.has(mark) && isShown(mark))
      .map((mark) => markLabel(mark))
  const waits = overview().names.waits.filter((_, index) =>
    steps.lanes.some(({ kinds }) => kinds.includes(String(index))),
  )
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
    <div class="lanes ${steps.lanes.length > LANES_IN_SIGHT ? 'scrolls' : ''}">${timeline}</div>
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
