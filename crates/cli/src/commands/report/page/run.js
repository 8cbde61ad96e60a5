// The view of one run: its outcome and last build, where its money went, then its steps.

import { chartsOf } from './charts.js'
import { detailsOf, overview, stepsOf, textsOf } from './data.js'
import { count, counted, word } from './format.js'
import { meaning, withoutMessages } from './meanings.js'
import { costTile, findingKey, noFindings, savingsCard, savingTile } from './night.js'
import { route } from './route.js'
import { stepList } from './step-list.js'
import { stepPanel } from './step.js'
import { html, nothing } from './vendor/lit-html.min.js'
import { badge, barsCard, card, facts, folded, prose, stepLink, table, textAndTone, tile } from './widgets.js'

/** @import { Steps } from './data.js' */
/** @import { FindingCase, FindingGroup, RecordTables, RunEntry, Table } from './embedded.js' */

/** @type {(keyof RecordTables)[]} */
const RECORDS = [
  'builds',
  'fixCycles',
  'failures',
  'permissions',
  'questions',
  'subagents',
  'droid2hmos',
  'otherAgents',
  'harness',
  'rounds',
  'tools',
]
const LINKED_STEPS = 8

/** @type {(run: RunEntry) => unknown} */
export function runView(run) {
  const [steps, details] = [stepsOf(run), detailsOf(run)]
  const hasSteps = steps !== null && steps.all.length > 0
  /** @type {(step: number | null, text: unknown) => unknown} */
  const link = (number, text) => (steps && number ? stepLink(number, text) : text)
  const name = (overview().night ? run.job : null) ?? run.title ?? run.job ?? run.id
  const about = [run.job, run.title, run.batch, run.model, run.start.text].filter((part) => part && part !== name)
  /** @type {(wait: string) => string} */
  const waitColour = (wait) => overview().names.waits.find((known) => known.name === wait)?.key ?? 'idle'
  /** @type {(id: string, rows: Table | null | undefined, size?: 'half') => unknown} */
  const tableCard = (id, rows, size) => (rows ? card(id, rows.title, table(`${run.id} ${id}`, rows), size) : nothing)
  const charts = hasSteps ? chartsOf(run, steps) : undefined
  return html`<header>
      <h1>${name}</h1>
      <p class="note">${about.join(' · ')}</p>
    </header>
    <main>
      ${verdict(run, link)} ${totals(run)} ${withoutMessages()}
      ${[details?.prices, details?.caveats].map((notes) => (notes ? html`<div class="wide note">${facts(notes.rows)}</div>` : nothing))}
      ${savingsCard(details?.savings)} ${barsCard('sources', details?.sources)} ${findings(run, steps)}
      ${leftOut(run, steps)} ${charts?.perStep} ${hasSteps ? stepList(run, steps) : nothing} ${charts?.timeline}
      ${barsCard('time', details?.time, waitColour)} ${barsCard('agents', details?.agents)}
      ${RECORDS.map((id) => tableCard(id, steps?.records[id]))} ${tableCard('cost', details?.cost)}
      ${tableCard('facts', details?.facts, 'half')} ${tableCard('code', details?.code, 'half')}
    </main>
    ${steps ? stepPanel(run, steps) : nothing}`
}

/** @type {(run: RunEntry, link: (step: number | null, text: unknown) => unknown) => unknown} */
function verdict({ outcome, reason, lastBuild }, link) {
  const [result, tone] = textAndTone(lastBuild?.result)
  const build =
    lastBuild &&
    html`<p>
      ${word('Last build:', '最后一次构建：')}
      ${link(lastBuild.step, html`${lastBuild.tool}, <b class=${tone}>${result}</b>`)}
    </p>`
  return html`<section id="verdict" class="card wide ${outcome}">
    <h2>${badge(outcome)} <span>${reason}</span></h2>
    <p class="note">${meaning(outcome)}</p>
    ${build ?? nothing}
  </section>`
}

/** @type {(run: RunEntry) => unknown} */
function totals({
  outcome,
  listCost,
  billed,
  billDiffers,
  saving,
  duration,
  steps,
  tokens,
  cacheHit,
  builds,
  failedBuilds,
  failures,
}) {
  /** @type {(figure: { value: number }) => string} */
  const faults = (figure) => (figure.value > 0 ? 'bad' : '')
  const others = failures.value > 0 ? counted(failures.value, 'tool or step error', '次工具或步骤错误') : ''
  return html`<dl id="totals" class="tiles">
    ${costTile(listCost.text, billDiffers ? billed.text : null)} ${savingTile(saving.text)}
    ${
      builds.value > 0
        ? tile(
            word('Failed builds', '失败的构建'),
            `${failedBuilds.text} / ${builds.text}`,
            others,
            '',
            outcome === 'green' ? '' : faults(failedBuilds),
          )
        : tile(word('Tool and step errors', '工具和步骤错误'), failures.text, '', '', faults(failures))
    }
    ${tile(word('Time', '耗时'), duration.text, counted(steps.value, 'step', '步'), meaning('time'))}
    ${tile(word('Tokens', 'Token'), tokens.text, word(`cache hit ${cacheHit}`, `缓存命中 ${cacheHit}`), meaning('tokens'))}
  </dl>`
}

/** @type {(run: RunEntry, steps: Steps | null) => unknown} */
function findings(run, steps) {
  const [chosen, groups] = [route().finding, detailsOf(run)?.findings]
  if (!groups) return nothing
  /** @type {(group: FindingGroup, one: FindingCase) => unknown} */
  const instance = (group, { detail, listCost, steps: numbers, stepCount }) => {
    const linked = steps ? numbers.slice(0, LINKED_STEPS) : []
    const rest = linked.length > 0 && stepCount > linked.length ? ` … (${count(stepCount)})` : ''
    return html`<li>
      ${prose(detail)}${group.count > 1 ? ` (${listCost})` : ''}${word('.', '。')}
      ${linked.map((number, index) => (index > 0 ? [', ', stepLink(number, number)] : stepLink(number)))}${rest}
    </li>`
  }
  /** @type {(group: FindingGroup) => unknown} */
  const item = (group) => {
    const [shown, more] = folded(`${run.id} ${findingKey(group)}`, group.cases, 2)
    const cheaper = group.count - group.cases.length
    return html`<li class="finding ${findingKey(group) === chosen ? 'chosen' : ''}">
      <h3><span>${group.title}${group.count > 1 ? ` ×${count(group.count)}` : ''}</span><b>${group.listCost}</b></h3>
      <ul class="note">
        ${shown.map((one) => instance(group, one))}
        ${cheaper > 0 && more === nothing ? html`<li>${word(`… and ${cheaper} cheaper.`, `… 另有 ${cheaper} 项费用较低。`)}</li>` : nothing}
      </ul>
      ${more}
      <p>${prose(group.advice)}</p>
    </li>`
  }
  if (run.tokens.value === null && groups.length === 0) return nothing
  const content =
    groups.length > 0
      ? html`<ul>
          ${groups.map(item)}
        </ul>`
      : noFindings()
  return card('findings', word('Findings', '发现的问题'), content, 'half')
}

/** @type {(run: RunEntry, steps: Steps | null) => unknown} */
function leftOut(run, steps) {
  const { withText, maxSize } = overview()
  if (steps && (!withText || textsOf(run))) return nothing
  const lost = detailsOf(run)
    ? word("This run's steps are", '步骤')
    : word("This run's findings and steps are", '问题和步骤')
  const what = steps ? word("This run's text is", '文本') : lost
  const command = `\`opencode-metrics report ${run.id}${withText ? ' --with-text' : ''}\``
  const notice = word(
    `${what} left out, to keep the page within ${maxSize} MB. ${command} writes a page of this run alone, and \`--max-size\` raises the limit.`,
    `为使页面不超过 ${maxSize} MB，此次运行的${what}未包含在内。${command} 可单独生成它的页面，\`--max-size\` 可调高上限。`,
  )
  return html`<p id="left-out" class="notice wide">${prose(notice)}</p>`
}
