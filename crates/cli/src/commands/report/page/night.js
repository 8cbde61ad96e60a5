// The view of a night: how the jobs came out, what they cost, what to change, and whether the last change helped.

import { detailsOf, overview, runById } from './data.js'
import { count, counted, runName, word } from './format.js'
import { meaning, withoutMessages } from './meanings.js'
import { byBatch, nightTimeline } from './night-timeline.js'
import { elsewhere } from './route.js'
import { runsTable } from './runs-table.js'
import { html, nothing } from './vendor/lit-html.min.js'
import {
  badge,
  barsCard,
  card,
  folded,
  followRow,
  noteRow,
  outcomeName,
  prose,
  runLink,
  table,
  textAndTone,
  tile,
} from './widgets.js'

/** @import { NightError, NightFinding, NightSummary, RunEntry, Table } from './embedded.js' */

const WELL = new Set(['green', 'done', 'running'])
const MOST_BATCHES = 7
const MOST_EDITS = 5

/** @type {(night: NightSummary) => unknown} */
export function nightView(night) {
  const runs = overview().runs.filter((run) => run.isCounted)
  const troubled = night.latest.flatMap((id) => runById(id) ?? []).filter((run) => !WELL.has(run.outcome))
  const size = `${counted(night.latest.length, 'job', '个任务')} · ${counted(runs.length, 'run', '次运行')}`
  return html`<header>
      <h1>${night.title}</h1>
      <p class="note">${size} · ${night.from} – ${night.to}</p>
    </header>
    <main>
      ${outcomes(night, troubled, runs.length > night.latest.length)} ${totals(night)} ${savingsCard(night.savings)}
      ${barsCard('sources', night.sources)} ${findings(night)} ${nightTimeline(runs)} ${runsTable(runs)}
      ${comparison(night)} ${grid()} ${errors(night)}
    </main>`
}

/** @type {(night: NightSummary, troubled: RunEntry[], hasReruns: boolean) => unknown} */
function outcomes(night, troubled, hasReruns) {
  const [all, bad] = [night.latest.length, troubled.length]
  const [green, done] = ['green', 'done'].map(
    (kind) => night.outcomes.find(({ outcome }) => outcome === kind)?.jobs ?? 0,
  )
  const jobCount = counted(all, 'job', '个任务')
  // A job that finished without building anything counts as having ended well.
  const built =
    done > 0
      ? word(`${green + done} of ${jobCount} ended well. `, `${jobCount}中有 ${green + done} 个顺利完成，`)
      : word(`${green} of ${jobCount} ended green. `, `${jobCount}中有 ${green} 个构建通过，`)
  const look = bad
    ? word(`${bad} ${bad === 1 ? 'needs' : 'need'} a look.`, `${bad} 个需要查看。`)
    : word('None needs a look.', '没有需要查看的任务。')
  const [shown, more] = folded('troubled', troubled, 6)
  const content = html`<div class="shares" aria-hidden="true">
      ${night.outcomes.map(({ outcome, jobs }) => html`<i class=${outcome} style="flex: ${jobs}"></i>`)}
    </div>
    <p class="legend">
      ${night.outcomes.map(({ outcome, jobs }) => html`<span class="swatch ${outcome}">${jobs} ${outcomeName(outcome)}</span>`)}
      ${hasReruns ? word("Each job's latest run counts.", '以每个任务最近一次运行为准。') : nothing}
    </p>
    <ul class="note meanings">
      ${night.outcomes.map(({ outcome }) => html`<li><b>${outcomeName(outcome)}</b>${word(': ', '：')}${meaning(outcome)}</li>`)}
    </ul>
    <ul class="troubles">
      ${shown.map((run) => html`<li>${badge(run.outcome)}${runLink(run.id, runName(run))}<span>${run.reason}</span></li>`)}
    </ul>
    ${more}`
  return card('outcomes', built + look, content)
}

/** @type {(night: NightSummary) => unknown} */
function totals({ listCost, billed, saving, perGreen, tokens, cacheHit, unpricedRuns, legend }) {
  const unpriced = word(
    `No whole price for ${counted(unpricedRuns, 'run', '')}: each says how to give one.`,
    `${unpricedRuns} 次运行缺少价格，设置方法见各自的页面。`,
  )
  return html`<dl id="totals" class="tiles">
      ${tile(word('Cost at list prices', '标价费用'), listCost, billedNote(billed), meaning('cost'))}
      ${tile(word('Best saving', '最多可省'), saving, word('from one change', '来自一项改动'), meaning('saving'))}
      ${tile(word('Per green run', '每次构建通过'), perGreen ?? '-', word('all cost over green runs', '总费用 ÷ 构建通过次数'), meaning('perGreen'))}
      ${tile(word('Tokens', 'Token'), tokens, word(`cache hit ${cacheHit}`, `缓存命中 ${cacheHit}`), meaning('tokens'))}
    </dl>
    ${legend || unpricedRuns ? html`<p class="note wide">${legend}${legend && word('. ', '。')}${unpricedRuns ? unpriced : ''}</p>` : nothing}`
}

/** @type {(savings: Table | null | undefined) => unknown} */
export function savingsCard(savings) {
  if (!savings) return nothing
  // A row with an amount begins a saving. The rows after it are its advice, and perhaps a setting.
  const lines = savings.rows.map(({ cells }) => cells.map(textAndTone))
  const content = lines.map(([[range], [text, tone]]) => {
    if (range) return html`<h3><span>${text}</span><b>${range}</b></h3>`
    return tone === 'good' ? html`<pre>${text}</pre>` : html`<p>${prose(text)}</p>`
  })
  return card('savings', savings.title, html`<div class="finding">${content}</div>`)
}

/** @type {(billed: string) => string} */
export const billedNote = (billed) =>
  billed === '-' ? word('no bill was reported', '没有账单记录') : word(`${billed} billed`, `实际计费 ${billed}`)

/**
 * Names a kind and cause of finding in an address.
 * @type {(finding: { kind: string, cause: string | null }) => string}
 */
export const findingKey = ({ kind, cause }) => (cause ? `${kind}.${cause}` : kind)

export const noFindings = () =>
  html`<p class="note">
    ${word('Nothing found: no lost cache, loop or stalled fix.', '未发现问题：没有缓存失效、循环或停滞的修复。')}
  </p>`

/** @type {(night: NightSummary) => unknown} */
function findings(night) {
  const [shown, more] = folded('findings', night.findings, 3)
  /** @type {(finding: NightFinding) => unknown} */
  const item = (finding) => {
    const [run, key] = [runById(finding.run), findingKey(finding)]
    const step = (run && detailsOf(run))?.findings.find((own) => findingKey(own) === key)?.cases[0].steps[0]
    const [times, runs] = [counted(finding.count, 'time', '次'), counted(finding.runs, 'run', '次运行')]
    return html`<li class="finding">
      <h3><span>${finding.title}</span><b>${finding.listCost}</b></h3>
      <p>${prose(finding.advice)}</p>
      <p class="note">
        ${finding.runs > 1 ? word(`${times} in ${runs}; dearest in`, `${runs}中共 ${times}；最严重的是`) : word(`${times} in`, `共 ${times}，见`)}
        <a href=${elsewhere({ run: finding.run, finding: key, step })}>${run && runName(run)}</a>
        ${run?.batch && finding.batches.length > 1 ? `(${run.batch})` : nothing}
        ${finding.batches.length > 0 ? `· ${word('from', '来自')} ${finding.batches.slice(0, MOST_BATCHES).join(', ')}${finding.batches.length > MOST_BATCHES ? ' …' : ''}` : nothing}
      </p>
    </li>`
  }
  const content = html`<ul>
      ${shown.map(item)}
    </ul>
    ${more}`
  return card('findings', word('Findings', '发现的问题'), shown.length > 0 ? content : noFindings(), 'half')
}

/** @type {(night: NightSummary) => unknown} */
function comparison({ comparison: change }) {
  if (!change) return nothing
  /** @type {(part: Table) => Table} */
  const named = (part) => ({
    ...part,
    headers: part.headers.map((header) => ({ A: change.a, B: change.b })[header] ?? header),
  })
  const content = html`${change.jobs ? table('comparison', change.jobs, 12) : nothing}
    <div class="columns">
      ${change.details.map(
        (part, index) =>
          html`<div>
            <h3>${part.title}</h3>
            ${table(`comparison ${index}`, named(part))}
          </div>`,
      )}
    </div>`
  const title = change.jobs?.title ?? `${change.a} → ${change.b}`
  return card('comparison', word(`Did it help? ${title}`, `改动有效吗？${title}`), content)
}

/** A table with a row for each job and a column for each batch, the latest batch last. */
function grid() {
  const all = [...byBatch(overview().runs)]
  const batches = all.slice(0, MOST_BATCHES).toReversed()
  const jobs = [...new Set(batches.flatMap(([, runs]) => runs.flatMap((run) => run.job ?? [])))].toSorted()
  if (all.length < 2 || jobs.length === 0) return nothing
  const [shown, more] = folded('grid', jobs, 30)
  /** @type {(batch: string | null) => string} */
  const label = (batch) => batch ?? word('(no batch)', '（无批次）')
  /** @type {(job: string, batch: [name: string | null, runs: RunEntry[]]) => unknown} */
  const cell = (job, [batch, runs]) => {
    const own = runs.filter((run) => run.job === job).toReversed()
    return html`<td data-label=${label(batch)} class=${own.length > 0 ? '' : 'empty'}>
      ${own.map((run) => html`<a class="attempt" href=${elsewhere({ run: run.id })}>${badge(run.outcome)} ${run.column.listCost}</a>`)}
    </td>`
  }
  const older = word(
    `The latest ${MOST_BATCHES} of ${all.length} batches.`,
    `共 ${all.length} 个批次，显示最近 ${MOST_BATCHES} 个。`,
  )
  const content = html`<table class="stacks">
      <thead>
        <tr>
          <th>${word('job', '任务')}</th>
          ${batches.map(([batch]) => html`<th>${label(batch)}</th>`)}
        </tr>
      </thead>
      ${shown.map(
        (job) =>
          html`<tbody>
            <tr>
              <td class="name">${job}</td>
              ${batches.map((batch) => cell(job, batch))}
            </tr>
          </tbody>`,
      )}
    </table>
    ${more}${all.length > MOST_BATCHES ? html`<p class="note">${older}</p>` : nothing}`
  return card('grid', word('Jobs by batch', '各批次的任务'), content)
}

/**
 * Each step opens with its edit, if the page has text.
 * @type {(fix: NonNullable<NightError['fix']>) => unknown}
 */
function fixNote({ run: id, steps, files }) {
  const run = runById(id)
  const links = steps
    .slice(0, MOST_EDITS)
    .map((step) => html` <a class="fix" href=${elsewhere({ run: id, step })}>${word('step', '步骤')} ${step}</a>`)
  return html`${word('Went away after edits in', '在此任务修改后消失：')}
  ${run ? runName(run) : id}${links}${steps.length > MOST_EDITS ? ' …' : ''}
  ${files.slice(0, MOST_EDITS).map((file) => html`<code>${file}</code> `)}`
}

/** @type {(night: NightSummary) => unknown} */
function errors({ errors: all, errorKinds }) {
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
          <a href=${elsewhere({ run: found.run, step: found.step })}>${found.code ?? word('no code', '无错误码')}</a>
          ${found.message}
        </td>
        <td class="number" data-label=${runs}>${count(found.runs)}</td>
        <td class="number" data-label=${times}>${count(found.count)}</td>
        <td class="number" data-label=${cost}>${found.listCost}</td>
        <td class="long muted" data-label=${jobs}>
          ${found.jobs.slice(0, 6).join(', ')}${found.jobs.length > 6 ? ' …' : ''}
        </td>
      </tr>
      ${found.fix ? noteRow(fixNote(found.fix), 5) : nothing}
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
