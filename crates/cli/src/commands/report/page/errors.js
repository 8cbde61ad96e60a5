// The build errors of a night, each with the edits after which it went away.

import { count, counted, word } from './format.js'
import { withoutMessages } from './meanings.js'
import { elsewhere } from './route.js'
import { html, nothing } from './vendor/lit-html.min.js'
import { card, folded, followRow, noteRow } from './widgets.js'

/** @import { NightError, NightFix, NightSummary, ShownEdit } from './embedded.js' */

/** @type {(run: string, step: number) => unknown} */
const fixLink = (run, step) => html`<a class="fix" href=${elsewhere({ run, step })}>${word('step', '步骤')} ${step}</a>`

/** @type {(run: string, edit: ShownEdit) => unknown} */
function editOf(run, { step, files, lines, linesLeftOut, command }) {
  const rest = word(`… and ${counted(linesLeftOut, 'more line', '')}`, `… 另有 ${count(linesLeftOut)} 行`)
  return html`<figure class="edit">
    <figcaption><code>${files}</code> ${fixLink(run, step)}</figcaption>
    ${lines.map(({ isAdded, text }) => (isAdded ? html`<ins>${text}</ins>` : html`<del>${text}</del>`))}
    ${command ? html`<pre>${command}</pre>` : nothing} ${linesLeftOut > 0 ? html`<p>${rest}</p>` : nothing}
  </figure>`
}

/**
 * Errors that went away together have the same fix, which is shown under the first of them.
 * @type {(found: NightError, fix: NightFix, isShownAbove: boolean) => unknown}
 */
function fixNote({ isFixOfAnother, fixedMessage }, { run, name, steps, stepCount, edits, editCount }, isShownAbove) {
  const made = counted(editCount, 'edit', '处修改')
  const shown = isShownAbove ? [] : edits
  const which = fixedMessage ? word(` (${fixedMessage})`, `（${fixedMessage}）`) : ''
  const lead =
    isFixOfAnother || fixedMessage
      ? word(
          `${isFixOfAnother ? 'Another' : 'An'} error with this code${which} went`,
          `同一错误码的${isFixOfAnother ? '另' : ''}一个错误${which}`,
        )
      : word('Went', '')
  return html`${word(`${lead} away after ${made} in ${name}:`, `${lead}在 ${name} 的 ${made}后消失：`)}
  ${steps.map((step, index) => [index > 0 ? ', ' : '', fixLink(run, step)])}${stepCount > steps.length ? ' …' : ''}
  ${isShownAbove && edits.length > 0 ? word('(shown above)', '（见上）') : nothing}
  ${shown.map((edit) => editOf(run, edit))}`
}

/** @type {(found: NightError) => string} */
const stillIn = ({ stalledJobs }) =>
  word(`Still in ${stalledJobs.join(', ')}.`, `${stalledJobs.join('、')} 仍有此错误。`)

/** @type {(found: NightError) => string} */
const fixKey = ({ fix }) => `${fix?.run} ${fix?.steps} ${fix?.editCount}`

/** @type {(night: NightSummary) => unknown} */
export function errorsCard({ errors: all, errorKinds }) {
  if (all.length === 0) return nothing
  const [shown, more] = folded('errors', all, 8)
  const [error, runs, times, cost, jobs] = word(
    ['error', 'runs', 'times', 'cost of fixing', 'jobs'],
    ['错误', '运行', '次数', '修复费用', '任务'],
  )
  /** @type {(found: NightError) => unknown} */
  const row = (found) =>
    html`<tbody class="leads" @click=${followRow}>
      <tr>
        <td class="long">
          <a href=${elsewhere({ run: found.run, step: found.step })}
            >${found.code ?? word('(no code)', '（无错误码）')}</a
          >
          ${found.message}
        </td>
        <td class="number" data-label=${runs}>${count(found.runs)}</td>
        <td class="number" data-label=${times}>${count(found.count)}</td>
        <td class="number" data-label=${cost}>${found.listCost}</td>
        <td class="long muted" data-label=${jobs}>${found.jobs.join(', ')}</td>
      </tr>
      ${found.stalledJobs.length > 0 ? noteRow(stillIn(found), 5) : nothing}
      ${found.fix ? noteRow(fixNote(found, found.fix, all.find((other) => fixKey(other) === fixKey(found)) !== found), 5) : nothing}
    </tbody>`
  const rarer = word(
    `${errorKinds - all.length} rarer ones are left out.`,
    `另有 ${errorKinds - all.length} 种较少见的错误未列出。`,
  )
  const content = html`<table class="stacks">
      <thead>
        <tr>
          <th>${error}</th>
          ${[runs, times, cost].map((name) => html`<th class="number">${name}</th>`)}
          <th>${jobs}</th>
        </tr>
      </thead>
      ${shown.map(row)}
    </table>
    ${more}${errorKinds > all.length ? html`<p class="note">${rarer}</p>` : nothing}${withoutMessages()}`
  return card('errors', word('Build errors that keep coming back', '反复出现的构建错误'), content)
}
