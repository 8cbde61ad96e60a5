// Finds steps: the dearest, those that are marked, or those that hold some words.

import { promptOf, textsOf } from './data.js'
import { briefCount, clock, count, duration, money, word } from './format.js'
import { adjust, here, route } from './route.js'
import { html, nothing } from './vendor/lit-html.min.js'
import { card, followRow, noteRow, stepLink, stepMarks, whoseStep } from './widgets.js'

/** @import { Step, Steps } from './data.js' */
/** @import { RunEntry } from './embedded.js' */

const FIRST_ROWS = 8
const MORE_ROWS = 100

/** @type {(value: unknown) => string[]} */
const stringsIn = (value) =>
  typeof value === 'string'
    ? [value]
    : typeof value === 'object' && value
      ? Object.values(value).flatMap(stringsIn)
      : []

/**
 * The text that a search looks through. A prompt is counted only with the first step that followed it.
 * @type {(run: RunEntry, step: Step) => string}
 */
function wordsOf(run, step) {
  const texts = textsOf(run)
  const [before, own] = [2, 1].map((back) => texts?.steps[step.number - back])
  const prompt = own?.prompt === before?.prompt ? null : promptOf(run, step)
  const names = [
    whoseStep(step),
    step.agent,
    step.model,
    step.cause,
    step.stop,
    step.recorded,
    step.marks.map(({ name }) => name),
  ]
  return stringsIn([own, prompt, names, step.calls.map(({ tool }) => tool)]).join('\n')
}

/** @type {(run: RunEntry, step: Step) => string} */
const searchable = (run, step) => (step.searchable ??= wordsOf(run, step).toLowerCase())

/** @type {(run: RunEntry, step: Step, term: string) => unknown} */
function excerpt(run, step, term) {
  const [all, at] = [wordsOf(run, step), searchable(run, step).indexOf(term)]
  const end = at + term.length
  return html`…${all.slice(Math.max(0, at - 40), at)}<mark>${all.slice(at, end)}</mark>${all.slice(end, end + 80)}…`
}

/** @typedef {{ target: HTMLInputElement, key?: string }} FieldEvent */

/** @type {(event: FieldEvent) => unknown} */
const goToStep = ({ target }) => (location.hash = here({ step: target.value }))

/** Where the list begins. It stays there when the panel closes. */
let position = { key: '', chosen: -1, from: 0 }

/**
 * Turns to the rows that hold the open step, which is at `chosen`, or -1.
 * @type {(key: string, chosen: number, size: number) => number}
 */
function firstRow(key, chosen, size) {
  if (key !== position.key) position = { key, chosen: -1, from: 0 }
  const isOutside = chosen < position.from || chosen >= position.from + size
  if (chosen >= 0 && chosen !== position.chosen && isOutside) position.from = chosen - (chosen % size)
  position.chosen = chosen
  return position.from
}

/** @type {(lanes: Steps['lanes'], session: string | undefined) => unknown} */
function sessionChoice(lanes, session) {
  if (lanes.length < 2) return nothing
  /** @type {(lane: Steps['lanes'][number], index: number) => unknown} */
  const option = ({ name, title }, index) =>
    html`<option value=${index} .selected=${String(index) === session}>
      ${name ? [name, title].filter(Boolean).join(': ') : word('main session', '主会话')}
    </option>`
  return html`<select
    id="session"
    aria-label=${word('Whose steps', '所属会话')}
    @change=${(/** @type {FieldEvent} */ { target }) => adjust({ session: target.value, rows: null })}
  >
    <option value="" .selected=${!session}>${word('All sessions', '全部会话')}</option>
    ${lanes.map(option)}
  </select>`
}

/** @type {(run: RunEntry, steps: Steps) => unknown} */
export function stepList(run, { all, lanes, isPriced }) {
  const { q: query = '', list = 'dearest', rows, session, step: chosen } = route()
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean)
  const found = (lanes[Number(session)]?.steps ?? all).filter(
    (step) =>
      (list !== 'marked' || step.marks.length > 0) && terms.every((term) => searchable(run, step).includes(term)),
  )
  if (list === 'dearest') found.sort((left, right) => (right.weight ?? -1) - (left.weight ?? -1))
  const [size, open] = [Number(rows) || FIRST_ROWS, found.findIndex((step) => String(step.number) === chosen)]
  // A ranking stays at its top, and has the open step under it.
  const from = firstRow([run.place, list, query, session].join(' '), list === 'dearest' ? -1 : open, size)
  const shown = found.slice(from, from + size)
  if (list === 'dearest' && open >= size) shown.push(found[open])
  const earlier = html`<button class="link" @click=${() => ((position.from = 0), adjust({}))}>
    ${word('Back to the first', '回到开头')}
  </button>`

  const lists = {
    dearest: isPriced ? word('Most expensive', '最贵') : word('Largest', '最大'),
    marked: word('Marked', '有标记'),
    all: word('In order', '按顺序'),
  }
  const hint = textsOf(run)
    ? word('Search text, tools, agents', '搜索文本、工具、代理')
    : word('Search tools, agents', '搜索工具、代理')
  /** @type {[label: string, show: (step: Step) => string][]} */
  const figures = [
    [word('started', '开始'), (step) => clock(run.start.value + step.start, run.utcOffset).slice(11)],
    [word('time', '耗时'), (step) => duration(step.duration)],
    [word('context', '上下文'), (step) => briefCount(step.context)],
    [word('not cached', '未命中缓存'), (step) => briefCount(step.uncached)],
    [word('cost', '费用'), (step) => money(step.listCost)],
  ]
  const row = (/** @type {Step} */ step) =>
    html`<tbody class="leads ${String(step.number) === chosen ? 'chosen' : ''}" @click=${followRow}>
      <tr>
        <td>${stepLink(step.number)}</td>
        <td class="long">
          ${whoseStep(step)}
          <span class="muted">${[...new Set(step.calls.map(({ tool }) => `· ${tool}`))].join(' ')}</span>
          ${stepMarks(step)}
        </td>
        ${figures.map(([label, show]) => html`<td class="number" data-label=${label}>${show(step)}</td>`)}
      </tr>
      ${terms.length > 0 ? noteRow(excerpt(run, step, terms[0]), figures.length + 2) : nothing}
    </tbody>`
  const more = html`<button class="link" @click=${() => adjust({ rows: shown.length + MORE_ROWS })}>
    ${word('Show more', '显示更多')}
  </button>`
  const content = html`<div class="controls">
      <span class="tabs">
        ${Object.entries(lists).map(([key, name]) => html`<a href=${here({ list: key, rows: null })} aria-current=${key === list}>${name}</a>`)}
      </span>
      ${sessionChoice(lanes, session)}
      <input
        id="search"
        type="search"
        placeholder=${hint}
        aria-label=${hint}
        .value=${query}
        @input=${(/** @type {FieldEvent} */ { target }) => adjust({ q: target.value, rows: null })}
      />
      <input
        id="step-number"
        type="number"
        min="1"
        max=${all.length}
        placeholder=${word('Step no.', '步骤号')}
        aria-label=${word('Go to a step', '跳到步骤')}
        @change=${goToStep}
        @keydown=${(/** @type {FieldEvent} */ event) => event.key === 'Enter' && goToStep(event)}
      />
    </div>
    <table class="stacks">
      <thead>
        <tr>
          <th></th>
          <th>${word('agent and tools', '代理和工具')}</th>
          ${figures.map(([label]) => html`<th class="number">${label}</th>`)}
        </tr>
      </thead>
      ${shown.map(row)}
    </table>
    <p class="note">
      ${
        found.length === 0
          ? word('No step matches.', '没有匹配的步骤。')
          : word(
              `${count(shown.length)} of ${count(found.length)} shown.`,
              `共 ${count(found.length)} 项，显示 ${count(shown.length)} 项。`,
            )
      }
      ${from + shown.length < found.length ? more : nothing} ${from > 0 ? earlier : nothing}
    </p>`
  return card('steps', word('Steps', '步骤'), content)
}
