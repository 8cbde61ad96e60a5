// Draws the report's two charts. Recorded text only ever reaches the page as `textContent` or on a canvas.

/** @typedef {{ name: string, title: string | null, depth: number, segments: [number, number, number][] }} Lane */
/** @typedef {{ name: string, status: string, duration: number, input: unknown, output: string }} Tool */
/**
 * @typedef {{ lane: number, round: number | null, start: number, duration: number, status: string, model: string | null,
 *   retries: number, firstToken: number | null, tokens: Record<string, number | null> | null, cost: number | null,
 *   cacheHit: number | null, text: string, reasoning: string, tools: Tool[] }} Step
 */

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id)
/** @type {{ duration: number, kinds: string[], lanes: Lane[], steps: Step[], prompts: string[] }} */
const { duration, kinds, lanes, steps, prompts } = JSON.parse(byId('data').textContent)

const SERIES = ['cacheRead', 'cacheWrite', 'input', 'output', 'reasoning']
const TICKS = [1, 10, 100, 500, 1e3, 5e3, 1e4, 3e4, 6e4, 3e5, 6e5, 18e5, 36e5, 108e5, 216e5, 864e5, 6048e5]
const [LEFT, RIGHT, AXIS, CHART] = [132, 44, 22, 190]
// A canvas has a greatest height, so very many lanes get thinner.
const ROW = Math.min(24, 8000 / lanes.length)
const WHOLE = Math.max(duration, 1)

let view = { from: 0, to: WHOLE }
let selected = -1
let isDrawDue = false
/** @type {Record<string, string>} */
let colours = {}

/** @type {(name: string) => string} */
const words = (name) => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
/** @type {(count: number) => string} */
const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 }).format

/** @param {number} ms */
function time(ms) {
  if (ms < 1000) return `${Math.round(ms)}ms`
  if (ms < 6e4) return `${Number((ms / 1000).toFixed(2))}s`
  const [hours, minutes, seconds] = [Math.floor(ms / 36e5), Math.floor(ms / 6e4) % 60, (ms % 6e4) / 1000]
  return `${hours ? `${hours}h` : ''}${minutes}m${seconds ? `${Number(seconds.toFixed(1))}s` : ''}`
}

/** @type {(parent: Element, tag: string, text?: string) => HTMLElement} */
const add = (parent, tag, text = '') =>
  parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }))

/** @type {(canvas: HTMLCanvasElement) => number} */
const plotWidth = (canvas) => Math.max(1, canvas.clientWidth - LEFT - RIGHT)

/** @type {(canvas: HTMLCanvasElement, height: number) => CanvasRenderingContext2D} */
function clear(canvas, height) {
  canvas.style.height = `${height}px`
  canvas.width = canvas.clientWidth * devicePixelRatio
  canvas.height = height * devicePixelRatio
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'))
  pen.scale(devicePixelRatio, devicePixelRatio)
  return Object.assign(pen, { font: '12px system-ui, sans-serif', textBaseline: 'middle' })
}

/** @type {(pen: CanvasRenderingContext2D, colour: string) => CanvasRenderingContext2D} */
const inked = (pen, colour) => Object.assign(pen, { fillStyle: colours[colour], strokeStyle: colours[colour] })

function drawTimeline() {
  const [pen, width] = [clear(byId('timeline'), AXIS + lanes.length * ROW), plotWidth(byId('timeline'))]
  /** @type {(at: number) => number} */
  const x = (at) => Math.min(width, Math.max(0, ((at - view.from) / (view.to - view.from)) * width))
  const tick = TICKS.find((size) => (view.to - view.from) / size < width / 90) ?? view.to - view.from
  for (let at = Math.ceil(view.from / tick) * tick; at <= view.to; at += tick) {
    inked(pen, 'line').fillRect(LEFT + x(at), 0, 1, AXIS + lanes.length * ROW)
    inked(pen, 'muted').fillText(time(at), LEFT + x(at) + 4, AXIS / 2 - 2)
  }
  lanes.forEach((lane, index) => {
    const top = AXIS + index * ROW
    const indent = Math.min(lane.depth, 4) * 10
    if (ROW > 11) inked(pen, 'ink').fillText(lane.name.slice(0, 22), indent, top + ROW / 2, LEFT - indent - 8)
    // Each pixel shows the kind that has most of it, so the cost of a frame follows the width.
    const shares = new Float32Array((width + 1) * kinds.length)
    for (const [from, to, kind] of lane.segments) {
      const [start, end] = [x(from), x(to)]
      for (let pixel = Math.floor(start); pixel < end; pixel++) {
        const slot = pixel * kinds.length + kind
        shares[slot] = (shares[slot] ?? 0) + Math.min(end, pixel + 1) - Math.max(start, pixel)
      }
    }
    let [runStart, runKind] = [0, -1]
    for (let pixel = 0; pixel <= width; pixel++) {
      let [kind, most] = [-1, 0]
      for (let other = 0; other < kinds.length; other++) {
        const share = shares[pixel * kinds.length + other] ?? 0
        if (share > most) [kind, most] = [other, share]
      }
      if (kind === runKind) continue
      if (runKind >= 0)
        inked(pen, kinds[runKind] ?? '').fillRect(LEFT + runStart, top + ROW / 8, pixel - runStart, ROW * 0.75)
      ;[runStart, runKind] = [pixel, kind]
    }
  })
  const step = steps[selected]
  if (step && step.start <= view.to && step.start + step.duration >= view.from) {
    inked(pen, 'ink').strokeRect(
      LEFT + x(step.start),
      AXIS + step.lane * ROW + 1,
      x(step.start + step.duration) - x(step.start),
      ROW - 2,
    )
  }
}

/** The steps in view as bars: one each, or where they are too many, the largest of each group. */
function bars() {
  const shown = steps.flatMap((step, index) =>
    step.start <= view.to && step.start + step.duration >= view.from ? [{ step, index }] : [],
  )
  const group = Math.ceil(shown.length / (plotWidth(byId('tokens')) / 3))
  const list = []
  for (let first = 0; first < shown.length; first += group) {
    list.push(
      shown
        .slice(first, first + group)
        .reduce((best, next) => ((next.step.tokens?.total ?? 0) > (best.step.tokens?.total ?? 0) ? next : best)),
    )
  }
  return { list, group, pitch: plotWidth(byId('tokens')) / Math.max(list.length, 1) }
}

function drawTokens() {
  const [pen, width] = [clear(byId('tokens'), CHART), plotWidth(byId('tokens'))]
  const { list, group, pitch } = bars()
  const [bottom, height] = [CHART - AXIS, CHART - AXIS - 10]
  const most = Math.max(1, ...list.map(({ step }) => step.tokens?.total ?? 0))
  for (const share of [0, 0.5, 1]) {
    inked(pen, 'line').fillRect(LEFT, bottom - share * height, width, 1)
    inked(pen, 'muted').fillText(`${share * 100}%`, LEFT + width + 6, bottom - share * height)
    pen.fillText(brief(most * share), LEFT - 8 - pen.measureText(brief(most * share)).width, bottom - share * height)
  }
  if (group > 1) pen.fillText(`largest of each ${group}`, 0, CHART - 8)
  const [thickness, labelEvery] = [Math.min(48, pitch * 0.8), Math.ceil(60 / pitch)]
  const line = new Path2D()
  list.forEach(({ step, index }, place) => {
    const middle = LEFT + (place + 0.5) * pitch
    if (index === selected) inked(pen, 'line').fillRect(middle - pitch / 2, 0, pitch, bottom)
    let top = bottom
    for (const name of SERIES) {
      const size = ((step.tokens?.[name] ?? 0) / most) * height
      inked(pen, name).fillRect(middle - thickness / 2, (top -= size), thickness, size)
    }
    if (place % labelEvery === 0) inked(pen, 'muted').fillText(String(index + 1), middle - 4, CHART - 8)
    if (step.cacheHit === null) return
    line.lineTo(middle, bottom - step.cacheHit * height)
    if (pitch > 12) inked(pen, 'cacheHit').fillRect(middle - 2, bottom - step.cacheHit * height - 2, 4, 4)
  })
  inked(pen, 'cacheHit').stroke(line)
}

function draw() {
  if (isDrawDue) return
  isDrawDue = true
  requestAnimationFrame(() => {
    isDrawDue = false
    drawTimeline()
    drawTokens()
  })
}

function readColours() {
  const probe = add(document.body, 'i')
  const names = [...kinds, ...SERIES, 'cacheHit', 'ink', 'muted', 'line']
  colours = Object.fromEntries(
    names.map((name) => ((probe.style.color = `var(--${name})`), [name, getComputedStyle(probe).color])),
  )
  probe.remove()
  draw()
}

/** @type {(from: number, length: number) => void} */
function moveTo(from, length) {
  const span = Math.min(WHOLE, Math.max(10, length))
  const start = Math.min(WHOLE - span, Math.max(0, from))
  view = { from: start, to: start + span }
  draw()
}

/** @type {(factor: number, at?: number) => void} */
const zoom = (factor, at = (view.from + view.to) / 2) =>
  moveTo(at - (at - view.from) * factor, (view.to - view.from) * factor)

/** @param {number} index */
function describe(index) {
  const step = steps[index]
  if (!step) return ''
  const figures = [
    step.status,
    time(step.duration),
    step.tokens ? `${step.tokens.total?.toLocaleString('en')} tokens` : 'usage not reported',
    step.cacheHit !== null && `${(step.cacheHit * 100).toFixed(1)}% cached`,
    step.cost !== null && `$${step.cost.toFixed(4)}`,
    step.firstToken !== null && `first token after ${time(step.firstToken)}`,
    step.retries > 0 && `retried ${step.retries}×`,
  ]
  return `Step ${index + 1} · ${lanes[step.lane]?.name} · ${step.model ?? 'unknown model'}\n${figures.filter(Boolean).join(' · ')}`
}

/** @param {number} index */
function select(index) {
  const [step, panel] = [steps[index], byId('step')]
  if (!step) return
  selected = index
  byId('step-number').value = index + 1
  panel.replaceChildren()
  add(panel, 'h3', describe(index).replace('\n', ' · '))
  /** @type {(heading: string, text?: string) => unknown} */
  const block = (heading, text) => text && [add(panel, 'h3', heading), add(panel, 'pre', text)]
  block(`Prompt ${step.round}`, prompts[(step.round ?? 0) - 1])
  block('Reasoning', step.reasoning)
  block('Text', step.text)
  for (const tool of step.tools) {
    add(panel, 'h3', `${tool.name} · ${tool.status} · ${time(tool.duration)}`)
    const text = [tool.input === null ? '' : JSON.stringify(tool.input, null, 2), tool.output]
      .filter(Boolean)
      .join('\n\n')
    if (text) add(panel, 'pre', text)
  }
  draw()
}

/** @type {(event: MouseEvent) => number} */
const timeAt = (event) => view.from + ((event.offsetX - LEFT) / plotWidth(byId('timeline'))) * (view.to - view.from)

/** @type {Record<string, (event: MouseEvent) => { index: number, lead: string }>} */
const pointedAt = {
  timeline(event) {
    const [row, at] = [Math.floor((event.offsetY - AXIS) / ROW), timeAt(event)]
    if (event.offsetX < LEFT) return { index: -1, lead: lanes[row]?.title ?? '' }
    const segment = lanes[row]?.segments.find(([from, to]) => from <= at && at < to)
    const index = steps.findIndex((step) => step.lane === row && step.start <= at && at <= step.start + step.duration)
    return { index, lead: segment ? `${words(kinds[segment[2]] ?? '')} for ${time(segment[1] - segment[0])}\n` : '' }
  },
  tokens(event) {
    const { list, pitch } = bars()
    return { index: list[Math.floor((event.offsetX - LEFT) / pitch)]?.index ?? -1, lead: '' }
  },
}

for (const [id, find] of Object.entries(pointedAt)) {
  const [canvas, tip] = [/** @type {HTMLCanvasElement} */ (byId(id)), byId('tip')]
  let [lastX, dragged] = [0, 0]
  canvas.addEventListener('pointerdown', (event) => ([lastX, dragged] = [event.clientX, 0]))
  canvas.addEventListener('pointerleave', () => (tip.hidden = true))
  canvas.addEventListener('click', (event) => dragged < 4 && select(find(event).index))
  canvas.addEventListener('pointermove', (event) => {
    if (event.buttons) {
      moveTo(view.from - ((event.clientX - lastX) / plotWidth(canvas)) * (view.to - view.from), view.to - view.from)
      ;[lastX, dragged] = [event.clientX, dragged + Math.abs(event.clientX - lastX)]
    }
    const { index, lead } = find(event)
    tip.textContent = lead + describe(index)
    tip.hidden = !tip.textContent
    Object.assign(tip.style, {
      left: `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 380))}px`,
      top: `${event.clientY + 16}px`,
    })
  })
  canvas.addEventListener('wheel', (event) => {
    if (!event.ctrlKey && !event.metaKey) return
    event.preventDefault()
    zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100), id === 'timeline' ? timeAt(event) : undefined)
  })
}

for (const [id, names] of Object.entries({ kinds, series: [...SERIES, 'cacheHit'] })) {
  for (const name of names) {
    const item = add(byId(id), 'li')
    add(item, 'i').style.color = `var(--${name})`
    item.append(words(name))
  }
}

const prefersDark = matchMedia('(prefers-color-scheme: dark)')
byId('theme').addEventListener('click', () => {
  const { style } = document.documentElement
  style.colorScheme = (style.colorScheme ? style.colorScheme === 'dark' : prefersDark.matches) ? 'light' : 'dark'
  readColours()
})
byId('zoom-in').addEventListener('click', () => zoom(0.5))
byId('zoom-out').addEventListener('click', () => zoom(2))
byId('zoom-all').addEventListener('click', () => moveTo(0, WHOLE))
byId('step-number').max = steps.length
byId('step-number').addEventListener('input', () => select(byId('step-number').valueAsNumber - 1))
prefersDark.addEventListener('change', readColours)
addEventListener('resize', draw)
readColours()
