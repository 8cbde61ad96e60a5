// The parts that the views share. lit-html writes every value as text, so nothing recorded can become markup.

import { overview } from './data.js'
import { count, word } from './format.js'
import { elsewhere, here, redraw, route } from './route.js'
import { html, nothing } from './vendor/lit-html.min.js'

/** @import { Step } from './data.js' */
/** @import { Mark, NamedMark, Table, TableCell, TableRow } from './embedded.js' */

/**
 * Outcomes have shapes as well as colours, for print and for readers who can't tell red from green.
 * @type {Record<string, string>}
 */
const OUTCOME_SIGNS = {
  green: '✓',
  done: '○',
  red: '✕',
  failed: '!',
  dead: '■',
  aborted: '■',
  stopped: '‖',
  stuck: '…',
  running: '►',
}
/** @type {Record<Mark, string>} */
export const MARK_SIGNS = {
  failed: '✖',
  aborted: '■',
  redBuild: '▲',
  toolError: '✕',
  exitCode: '△',
  lostCache: '▼',
  retried: '↻',
  asked: '?',
  compaction: '◆',
  reverted: '↶',
  running: '►',
  greenBuild: '●',
}

/** The lists that the reader has opened in full. */
const opened = new Set()
let isPrinting = false
addEventListener('beforeprint', () => ((isPrinting = true), redraw()))
addEventListener('afterprint', () => ((isPrinting = false), redraw()))

/**
 * Returns the first `most` items and a button that shows the rest. A printed page has them all, unless `isAlwaysCut`.
 * @type {<T>(key: string, items: T[], most: number, isAlwaysCut?: boolean) => [T[], unknown]}
 */
export function folded(key, items, most, isAlwaysCut = false) {
  if (items.length <= most + 2 || opened.has(key) || (isPrinting && !isAlwaysCut)) return [items, nothing]
  const [shown, all] = [count(most), count(items.length)]
  const more = html`<p class="note">
    ${word(`${shown} of ${all} shown.`, `共 ${all} 项，显示 ${shown} 项。`)}
    <button class="link" @click=${() => (opened.add(key), redraw())}>${word('Show all', '显示全部')}</button>
  </p>`
  return [items.slice(0, most), more]
}

/** @type {(id: string, title: unknown, content: unknown, size?: 'wide' | 'half') => unknown} */
export const card = (id, title, content, size = 'wide') =>
  html`<section id=${id} class="card ${size}">
    <h2>${title}</h2>
    ${content}
  </section>`

/**
 * Words such as "at least" are set smaller, so that the figure after them stays on their line.
 * @type {(figure: string) => unknown}
 */
function qualified(figure) {
  const [words = ''] = /^\D+ /.exec(figure) ?? []
  return html`<small>${words}</small>${figure.slice(words.length)}`
}

/** @type {(label: string, value: string, note?: unknown, meaning?: string, tone?: string) => unknown} */
export const tile = (label, value, note, meaning, tone = '') =>
  html`<div class="tile">
    <dt>${label}</dt>
    <dd class=${tone}>${qualified(value)}</dd>
    <dd class="note">${note}</dd>
    <dd class="note meaning">${meaning}</dd>
  </div>`

/** @type {(outcome: string) => string} */
export const outcomeName = (outcome) => overview().names.outcomes[outcome]

/** @type {(outcome: string) => unknown} */
export const badge = (outcome) =>
  html`<span class="badge ${outcome}" data-sign=${OUTCOME_SIGNS[outcome]}>${outcomeName(outcome)}</span>`

/** @type {(mark: NamedMark, text?: string) => unknown} */
export const markLabel = ({ key, name }, text = name) =>
  html`<span class="mark" data-sign=${MARK_SIGNS[key]} style="--colour: var(--${key})">${text}</span>`

/** @type {(colour: string, name: string) => unknown} */
export const swatch = (colour, name) => html`<span class="swatch" style="--colour: var(--${colour})">${name}</span>`

/**
 * The labels of a step's marks.
 * @type {(step: Step) => unknown[]}
 */
export const stepMarks = (step) =>
  step.marks.map((mark) => {
    const codes = step.calls.flatMap((call) => call.exitCode ?? []).join(', ')
    /** @type {Partial<Record<Mark, string>>} */
    const details = { lostCache: step.cause, exitCode: word(`exit code ${codes}`, `退出码 ${codes}`) }
    const detail = details[mark.key]
    return markLabel(mark, detail ? word(`${mark.name}: ${detail}`, `${mark.name}：${detail}`) : mark.name)
  })

/** @type {(step: Step) => string} */
export const whoseStep = (step) => step.lane.name ?? step.agent ?? word('main session', '主会话')

/** @type {(number: number, text?: unknown) => unknown} */
export const stepLink = (number, text = word(`step ${number}`, `步骤 ${number}`)) =>
  html`<a class="step-link" href=${here({ step: number, finding: null })}>${text}</a>`

/** @type {(id: string, text: unknown) => unknown} */
export const runLink = (id, text) => html`<a href=${elsewhere({ run: id })}>${text}</a>`

/** @type {(cell: TableCell | null | undefined) => [text: string, tone: string]} */
export const textAndTone = (cell) => (Array.isArray(cell) ? cell : [cell ?? '', ''])

/**
 * A click anywhere in a row follows its first link.
 * @type {(event: { target: Element, currentTarget: Element }) => void}
 */
export function followRow({ target, currentTarget }) {
  if (!target.closest('a') && getSelection()?.isCollapsed) currentTarget.querySelector('a')?.click()
}

/**
 * Turns the parts of a sentence that are in backticks into `<code>` elements.
 * @type {(sentence: string) => unknown[]}
 */
export const prose = (sentence) =>
  sentence.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? html`<code>${piece}</code>` : piece))

/**
 * Rows that have `values` sort by the column that the address names: figures falling, and text rising.
 * @type {(rows: TableRow[]) => TableRow[]}
 */
function inOrder(rows) {
  const column = Number(route().by)
  if (!rows[0]?.values || !(column in rows[0].cells)) return rows
  const text = (/** @type {TableRow} */ row) => textAndTone(row.cells[column])[0]
  return rows.toSorted(
    (left, right) =>
      (right.values?.[column] ?? -1) - (left.values?.[column] ?? -1) ||
      text(left).localeCompare(text(right), undefined, { numeric: true }),
  )
}

/** @type {(key: string, table: Table, most?: number) => unknown} */
export function table(key, { headers, isNumeric, rows }, most = 8) {
  if (headers.length === 0) return facts(rows)
  const [shown, more] = folded(key, inOrder(rows), most)
  const sorts = rows[0]?.values !== undefined
  /** @type {(name: string, column: number) => unknown} */
  const heading = (name, column) => {
    if (!sorts) return html`<th class=${align(column)}>${name}</th>`
    const isBy = route().by === String(column)
    const order = isBy ? (isNumeric[column] ? 'descending' : 'ascending') : 'none'
    return html`<th class=${align(column)} aria-sort=${order}>
      <a href=${here({ by: isBy ? null : column })}>${name}</a>
    </th>`
  }
  const hasSteps = rows.some((row) => row.step)
  const align = (/** @type {number} */ column) => (isNumeric[column] ? 'number' : '')
  const line = (/** @type {TableRow} */ { cells, note, step, run }) =>
    html`<tbody class=${step || run ? 'leads' : ''} @click=${followRow}>
      <tr>
        ${hasSteps ? html`<td>${step ? stepLink(step) : nothing}</td>` : nothing}
        ${cells.map(textAndTone).map(([text, tone], column) => {
          const content = run && column === 0 ? runLink(run, text) : text
          const kind = text === '' ? 'empty' : text.length > 24 ? 'long' : ''
          return html`<td class="${align(column)} ${tone} ${kind}" data-label=${headers[column]}>${content}</td>`
        })}
      </tr>
      ${note ? noteRow(textAndTone(note)[0], headers.length + Number(hasSteps)) : nothing}
    </tbody>`
  return html`<table class="${hasSteps || headers.length > 4 ? 'stacks' : ''} ${sorts ? 'sorts' : ''}">
      <thead>
        <tr>
          ${hasSteps ? html`<th></th>` : nothing} ${headers.map(heading)}
        </tr>
      </thead>
      ${shown.map(line)}
    </table>
    ${more}`
}

/** @type {(content: unknown, columns: number) => unknown} */
export const noteRow = (content, columns) =>
  html`<tr class="under">
    <td colspan=${columns}>${content}</td>
  </tr>`

/** @type {(rows: TableRow[]) => unknown} */
export const facts = (rows) =>
  html`<dl class="facts">
    ${rows.map(({ cells }) => {
      const [text, tone] = textAndTone(cells.at(-1))
      return html`<dt>${cells.length > 1 ? textAndTone(cells[0])[0] : ''}</dt>
        <dd class=${tone}>${text}</dd>`
    })}
  </dl>`

/**
 * A table of names, amounts and shares. An indented name is a part of the one above.
 * @type {(table: Table, colourOf?: (name: string) => string | undefined) => unknown}
 */
export const bars = ({ rows }, colourOf = () => undefined) =>
  html`<ul class="bars">
    ${rows.map(({ cells, note }) => {
      const [name, amount, share] = cells.map((cell) => textAndTone(cell)[0])
      const style = `--share: ${Number.parseFloat(share) || 0}%; --colour: var(--${colourOf(name) ?? 'accent'})`
      return html`<li class=${name.startsWith(' ') ? 'part' : ''} style=${style}>
        <span>${name.trim()}</span><b>${amount}</b><span class="note">${share}</span><i></i>
        ${note ? html`<p class="note">${textAndTone(note)[0]}</p>` : nothing}
      </li>`
    })}
  </ul>`

/** @type {(id: string, table: Table | null | undefined, colourOf?: (name: string) => string | undefined) => unknown} */
export const barsCard = (id, rows, colourOf) => (rows ? card(id, rows.title, bars(rows, colourOf), 'half') : nothing)
