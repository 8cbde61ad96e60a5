// The view of a night: how the jobs came out, what they cost, what to change, and whether the last change helped.

import { detailsOf, overview, runById } from './data.js'
import { errorsCard } from './errors.js'
import { count, counted, UNKNOWN, word } from './format.js'
import { meaning } from './meanings.js'
import { byBatch, nightTimeline } from './night-timeline.js'
import { elsewhere } from './route.js'
import { runsTable } from './runs-table.js'
import { html, nothing } from './vendor/lit-html.min.js'
import { badge, barsCard, card, folded, outcomeName, prose, runLink, table, textAndTone, tile } from './widgets.js'

/** @import { NightFinding, NightSummary, RunEntry, Table } from './embedded.js' */

const MOST_BATCHES = 7

/** @type {(night: NightSummary) => unknown} */
export function nightView(night) {
  const runs = overview().runs.filter((run) => run.isCounted)
  const size = `${counted(night.jobs, 'job', '个任务')} · ${counted(night.runs, 'run', '次运行')}`
  return html`<header>
      <h1>${night.title}</h1>
      <p class="note">${size} · ${night.from} – ${night.to}</p>
    </header>
    <main>
      ${outcomes(night)} ${totals(night)} ${unlistedNotice()} ${savingsCard(night.savings)}
      ${barsCard('sources', night.sources)} ${findings(night)} ${nightTimeline(runs)} ${runsTable(runs, night.runs)}
      ${comparison(night)} ${grid()} ${errorsCard(night)} ${answers(night)}
    </main>`
}

function unlistedNotice() {
  const { unlisted, runs, maxSize } = overview()
  if (unlisted === 0) return nothing
  const [listed, all] = [runs.length, runs.length + unlisted].map(count)
  const notice = word(
    `To keep within ${maxSize} MB, this page lists ${listed} of ${all} runs, the latest first. The others count in its totals, findings and errors, but have no row or view of their own. \`--max-size\` raises the limit.`,
    `为使页面不超过 ${maxSize} MB，${all} 次运行中只列出最近的 ${listed} 次。其余运行计入合计、问题和错误，但不单独列出。\`--max-size\` 可调高上限。`,
  )
  return html`<p id="unlisted" class="notice wide">${prose(notice)}</p>`
}

/** @type {(night: NightSummary) => unknown} */
function outcomes(night) {
  const { troubled, troubledJobs: bad } = night
  const green = night.outcomes.find(({ outcome }) => outcome === 'green')?.jobs ?? 0
  const [jobCount, passed] = [counted(night.jobs, 'job', '个任务'), count(green)]
  const done = night.outcomes.find(({ outcome }) => outcome === 'done')?.jobs ?? 0
  // Where nothing is ever built, it is no news that no build passed.
  const built =
    green === 0 && done > 0 && night.errorKinds === 0
      ? word(`${count(done)} of ${jobCount} finished. `, `${jobCount}中有 ${count(done)} 个已完成，`)
      : word(`The build passed in ${passed} of ${jobCount}. `, `${jobCount}中有 ${passed} 个构建通过，`)
  const look = bad
    ? word(`${count(bad)} ${bad === 1 ? 'needs' : 'need'} a look.`, `${count(bad)} 个需要查看。`)
    : word('None needs a look.', '没有需要查看的任务。')
  const restart = word(
    '`opencode-metrics summary --detailed` prints the commands that restart unfinished jobs.',
    '`opencode-metrics summary --detailed` 会给出重启未完成任务的命令。',
  )
  const [shown, more] = folded('troubled', troubled, 6)
  const content = html`<div class="shares" aria-hidden="true">
      ${night.outcomes.map(({ outcome, jobs }) => html`<i class=${outcome} style="flex: ${jobs}"></i>`)}
    </div>
    <p class="legend">
      ${night.outcomes.map(({ outcome, jobs }) => html`<span class="swatch ${outcome}">${outcomeName(outcome)}${word(': ', '：')}${count(jobs)}</span>`)}
      ${night.runs > night.jobs ? word("Each job's latest run counts.", '以每个任务最近一次运行为准。') : nothing}
    </p>
    <ul class="note meanings">
      ${night.outcomes.map(({ outcome }) => html`<li><b>${outcomeName(outcome)}</b>${word(': ', '：')}${meaning(outcome)}</li>`)}
    </ul>
    <ul class="troubles">
      ${shown.map((run) => html`<li>${badge(run.outcome)}${runLink(run.id, run.name)}<span>${run.reason}</span></li>`)}
    </ul>
    ${more}${jobsLeftOut(bad - troubled.length)}
    ${night.hasUnfinished ? html`<p class="note">${prose(restart)}</p>` : nothing}`
  return card('outcomes', built + look, content)
}

/** @type {(jobs: number) => unknown} */
function jobsLeftOut(jobs) {
  const notice = word(
    `Left out to keep the page within ${overview().maxSize} MB: ${counted(jobs, 'more job', '')}.`,
    `为使页面不超过 ${overview().maxSize} MB，另有 ${count(jobs)} 个任务未列出。`,
  )
  return jobs > 0 ? html`<p class="note">${notice}</p>` : nothing
}

/** @type {(night: NightSummary) => unknown} */
function totals({ runs, greenRuns, listCost, billed, saving, perGreen, tokens, cacheHit, unpricedRuns, legend }) {
  const unpriced = word(
    `A price is missing in ${counted(unpricedRuns, 'run', '')}, whose page says how to give one.`,
    `${unpricedRuns} 次运行缺少价格，设置方法见各自的页面。`,
  )
  const divided = word(
    `cost of ${counted(runs, 'run', '')} ÷ ${count(greenRuns)} whose build passed`,
    `${count(runs)} 次运行的费用 ÷ 构建通过的 ${count(greenRuns)} 次`,
  )
  const perPass = tile(
    word('Cost per passed build', '每次构建通过的费用'),
    perGreen ?? '',
    divided,
    meaning('perGreen'),
  )
  return html`<dl id="totals" class="tiles">
      ${costTile(listCost, billed)} ${savingTile(saving)} ${perGreen ? perPass : nothing}
      ${tile(word('Tokens', 'Token'), tokens, word(`cache hit ${cacheHit}`, `缓存命中 ${cacheHit}`), meaning('tokens'))}
    </dl>
    ${legend || unpricedRuns ? html`<p class="note wide">${legend} ${unpricedRuns ? unpriced : ''}</p>` : nothing}`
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

/** @type {(cost: string, billed: string | null) => unknown} */
export const costTile = (cost, billed) =>
  tile(word('Cost', '费用'), cost, billed && word(`Billed: ${billed}`, `实际计费：${billed}`), meaning('cost'))

/** @type {(saving: string) => unknown} */
export function savingTile(saving) {
  const note = saving === UNKNOWN ? word('none was found', '未找到') : word('from one change', '来自一项改动')
  return tile(word('Best saving', '最多可省'), saving, note, meaning('saving'))
}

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
  const notable = night.findings.filter((finding) => finding.isNotable)
  const minor = night.findings.filter((finding) => !finding.isNotable)
  const [shown, more] = folded('findings', notable, 3)
  /** @type {(finding: NightFinding) => unknown} */
  const item = (finding) => {
    const [run, key] = [runById(finding.run), findingKey(finding)]
    const step = (run && detailsOf(run))?.findings.find((own) => findingKey(own) === key)?.cases[0].steps[0]
    const [times, runs] = [counted(finding.count, 'time', '次'), counted(finding.runs, 'run', '次运行')]
    return html`<li class="finding">
      <h3><span>${finding.title}</span><b>${finding.listCost}</b></h3>
      <p>${prose(finding.advice)}</p>
      <p class="note">
        ${finding.runs > 1 ? word(`${times} in ${runs}; cost most in`, `${runs}中共 ${times}；花费最多的是`) : word(`${times} in`, `共 ${times}，见`)}
        <a href=${elsewhere({ run: finding.run, finding: key, step })}>${finding.name}</a>
        ${run?.batch && finding.batches.length > 1 ? `(${run.batch})` : nothing}
        ${finding.batches.length > 0 ? `· ${word('from', '来自')} ${finding.batches.join(', ')}` : nothing}
      </p>
    </li>`
  }
  const rest = html`<details id="minor">
    <summary class="note">
      ${word(`${count(minor.length)} too small to matter, or with nothing to change`, `${count(minor.length)} 项金额很小或无从改起`)}
    </summary>
    <ul>
      ${minor.map(item)}
    </ul>
  </details>`
  const content = html`<ul>
      ${shown.map(item)}
    </ul>
    ${more}${minor.length > 0 ? rest : nothing}`
  return card('findings', word('Findings', '发现的问题'), night.findings.length > 0 ? content : noFindings(), 'half')
}

/** @type {(night: NightSummary) => unknown} */
function comparison({ comparison: change }) {
  if (!change) return nothing
  /** @type {(part: Table) => Table} */
  const named = (part) => ({
    ...part,
    headers: part.headers.map((header) => ({ A: change.a, B: change.b })[header] ?? header),
  })
  const content = html`${change.jobs ? table('comparison', change.jobs, 12) : nothing}${jobsLeftOut(change.jobsLeftOut)}
  ${columns('comparison', change.details.map(named))}`
  const title = change.jobs?.title ?? `${change.a} → ${change.b}`
  return card('comparison', word(`Did it help? ${title}`, `改动有效吗？${title}`), content)
}

/** @type {(key: string, parts: Table[]) => unknown} */
const columns = (key, parts) =>
  html`<div class="columns">
    ${parts.map(
      (part, index) =>
        html`<div>
          <h3>${part.title}</h3>
          ${table(`${key} ${index}`, part)}
        </div>`,
    )}
  </div>`

/** @type {(night: NightSummary) => unknown} */
function answers({ answers: { time, providers, merits } }) {
  /** @type {(id: string, title: string, parts: Table[], note?: string) => unknown} */
  const answer = (id, title, parts, note) =>
    parts.length > 0
      ? card(id, title, html`${note ? html`<p class="note">${note}</p>` : nothing}${columns(id, parts)}`)
      : nothing
  return [
    answer('hours', word('Where did the hours go?', '时间花在哪里？'), time),
    answer('providers', word('How much of the plan was used?', '用了多少额度？'), providers),
    answer('merits', word('Which did better?', '哪个表现更好？'), merits, meaning('merits')),
  ]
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
      ${own.map((run) => html`<a class="attempt" href=${elsewhere({ run: run.id })}>${badge(run.outcome)} <span>${run.listCost.text}</span></a>`)}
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
