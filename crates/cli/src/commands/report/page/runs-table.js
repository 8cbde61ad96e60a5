// A night's runs in a table that sorts by any column.

import { runName, UNKNOWN, word } from './format.js'
import { here, route } from './route.js'
import { html } from './vendor/lit-html.min.js'
import { badge, card, folded, followRow, noteRow, runLink } from './widgets.js'

/** @import { RunEntry } from './embedded.js' */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} label
 * @property {boolean} [isFigure]
 * @property {(run: RunEntry) => string | number | null} value What the column sorts by.
 * @property {(run: RunEntry) => unknown} show
 */

const collator = new Intl.Collator(undefined, { numeric: true })

/** @type {(key: 'start' | 'duration' | 'steps' | 'failedBuilds' | 'tokens' | 'listCost' | 'billed' | 'saving', label: string) => Column} */
const figure = (key, label) => ({
  key,
  label,
  isFigure: true,
  value: (run) => run[key].value,
  show: (run) => run[key].text,
})

/** @type {(runs: RunEntry[]) => Column[]} */
function columnsOf(runs) {
  /** @type {Column} */
  const batch = {
    key: 'batch',
    label: word('batch', '批次'),
    value: (run) => run.batch,
    show: (run) => run.batch ?? UNKNOWN,
  }
  return [
    { key: 'job', label: word('job', '任务'), value: runName, show: (run) => runLink(run.id, runName(run)) },
    ...(runs.some((run) => run.batch !== runs[0].batch) ? [batch] : []),
    { key: 'outcome', label: word('outcome', '结果'), value: (run) => run.urgency, show: (run) => badge(run.outcome) },
    figure('start', word('started', '开始')),
    figure('duration', word('time', '耗时')),
    figure('steps', word('steps', '步数')),
    figure('failedBuilds', word('failed builds', '构建失败')),
    figure('tokens', word('tokens', 'token')),
    figure('listCost', word('cost', '费用')),
    ...(runs.some((run) => run.billDiffers) ? [figure('billed', word('billed', '实际计费'))] : []),
    figure('saving', word('best saving', '最多可省')),
  ]
}

/** @type {(runs: RunEntry[], total: number) => unknown} */
export function runsTable(runs, total) {
  const [columns, { sort = 'outcome' }] = [columnsOf(runs), route()]
  const isFalling = sort.startsWith('-')
  const by = columns.find(({ key }) => key === sort.replace(/^-/, '')) ?? columns[0]
  const sorted = runs.toSorted((...pair) => {
    const [left, right] = pair.map(by.value)
    // Unknown values come last in both directions.
    if (left === null || right === null) return Number(left === null) - Number(right === null)
    const order = typeof left === 'string' ? collator.compare(left, String(right)) : left - Number(right)
    return isFalling ? -order : order
  })
  const [shown, more] = folded('runs', sorted, 60)
  const header = (/** @type {Column} */ column) => {
    const order = column === by ? (isFalling ? 'descending' : 'ascending') : 'none'
    const willFall = column === by ? !isFalling : column.isFigure
    return html`<th class=${column.isFigure ? 'number' : ''} aria-sort=${order}>
      <a href=${here({ sort: (willFall ? '-' : '') + column.key })}>${column.label}</a>
    </th>`
  }
  const cell = (/** @type {RunEntry} */ run, /** @type {Column} */ { key, label, isFigure, show }) =>
    html`<td class=${isFigure ? 'number' : key === 'job' ? 'name' : ''} data-label=${label}>${show(run)}</td>`
  const row = (/** @type {RunEntry} */ run) =>
    html`<tbody class="leads" @click=${followRow}>
      <tr>
        ${columns.map((column) => cell(run, column))}
      </tr>
      ${run.outcome === 'green' ? '' : noteRow(run.reason, columns.length)}
    </tbody>`
  const content = html`<table class="stacks sorts">
      <thead>
        <tr>
          ${columns.map(header)}
        </tr>
      </thead>
      ${shown.map(row)}
    </table>
    ${more}`
  return card(
    'runs',
    runs.length < total ? word('The latest runs', '最近的运行') : word('All runs', '全部运行'),
    content,
  )
}
