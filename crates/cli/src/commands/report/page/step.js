// One step, in a panel that is fixed to the window so that it never opens out of sight.

import { detailsOf, overview, promptOf, textsOf } from './data.js'
import { bytes, clock, count, counted, duration, money, word } from './format.js'
import { here, route } from './route.js'
import { html, nothing } from './vendor/lit-html.min.js'
import { facts, prose, stepLink, stepMarks, textAndTone, whoseStep } from './widgets.js'

/** @import { Call, Step, Steps } from './data.js' */
/** @import { CallText, RecordTables, RunEntry, Table, TableCell, TableRow } from './embedded.js' */

/**
 * The tables whose rows are repeated in the panel of the step that they link to.
 * @type {(keyof RecordTables)[]}
 */
const RECORDS = ['builds', 'failures', 'permissions', 'questions', 'droid2hmos']

/** @type {(steps: Steps) => Step | undefined} */
export const chosenStep = (steps) => steps.all[Number(route().step) - 1]

/** @type {(run: RunEntry, steps: Steps) => unknown} */
export function stepPanel(run, steps) {
  const [asked, step, last] = [route().step, chosenStep(steps), steps.all.length]
  if (!asked) return nothing
  /** @type {(number: number, sign: string, label: string) => unknown} */
  const move = (number, sign, label) =>
    steps.all[number - 1]
      ? html`<a class="button" href=${here({ step: number })} aria-label=${label}>${sign}</a>`
      : html`<span class="button absent" aria-hidden="true">${sign}</span>`
  const missing = html`<p class="notice">
    ${word(`There is no step ${asked}: this run has ${counted(last, 'step', '')}.`, `没有步骤 ${asked}：此次运行共 ${last} 步。`)}
    ${last > 0 ? stepLink(last) : nothing}
  </p>`
  return html`<aside id="step" tabindex="-1" aria-live="polite">
    <div class="head">
      <h2>${word('Step', '步骤')} ${asked}${step ? ` · ${whoseStep(step)}` : ''}</h2>
      ${step && move(step.number - 1, '‹', word('Previous step', '上一步'))}
      ${step && move(step.number + 1, '›', word('Next step', '下一步'))}
      <a class="button" href=${here({ step: null })} aria-label=${word('Close', '关闭')}>×</a>
    </div>
    <div class="body">${step ? body(run, steps, step) : missing}</div>
  </aside>`
}

/** @type {(pairs: [label: string, value: TableCell | false | null | undefined][]) => unknown} */
const labelled = (pairs) => facts(pairs.flatMap(([label, value]) => (value ? { cells: [label, value] } : [])))

/** @type {(title: string, text: string | null | undefined, tone?: string) => unknown} */
const passage = (title, text, tone = '') =>
  text
    ? html`<h4>${title}</h4>
        <pre class=${tone}>${text}</pre>`
    : nothing

/** @type {(run: RunEntry, steps: Steps, step: Step) => unknown} */
function body(run, steps, step) {
  const text = textsOf(run)?.steps[step.number - 1]
  const { lane } = step
  const [cost, billed] = [step.listCost, step.billed].map(money)
  const own = lane.steps.indexOf(step) + 1
  const findings = (detailsOf(run)?.findings ?? []).flatMap(({ title, cases }) =>
    cases.filter((one) => one.steps.includes(step.number)).map(({ detail }) => ({ title, detail })),
  )
  const withoutText = word(
    'This page holds no prompts, commands, results or error messages. `--with-text` adds them.',
    '此页面不含提示词、命令、结果和错误信息，加上 `--with-text` 即可包含。',
  )
  return html`<p class="marks">${step.marks.length > 0 ? stepMarks(step) : word('completed', '已完成')}</p>
    ${passage(word('Error', '错误'), step.stop ?? text?.error, 'bad')} ${buildErrors(steps.records.buildErrors, step)}
    ${findings.map(({ title, detail }) => html`<p class="notice"><b>${title}</b><br />${prose(detail)}</p>`)}
    ${labelled([
      [word('task', '任务'), lane.title],
      [
        word('in its session', '所在会话'),
        lane.name && word(`step ${own} of ${lane.count}`, `第 ${own} 步，共 ${lane.count} 步`),
      ],
      [word('started', '开始'), `${clock(run.start.value + step.start, run.utcOffset)} (+${duration(step.start)})`],
      [word('time', '耗时'), duration(step.duration)],
      [word('first token', '首个 token'), typeof step.firstToken === 'number' && duration(step.firstToken)],
      [word('model', '模型'), step.model],
      [word('cost', '费用'), cost],
      [word('billed', '实际计费'), typeof step.billed === 'number' && billed !== cost && billed],
    ])}
    <h3>${word('Tokens', 'Token')}</h3>
    ${labelled([
      [word('input', '输入'), count(step.input)],
      [word('cache read', '缓存读取'), count(step.cacheRead)],
      [word('cache write', '缓存写入'), count(step.cacheWrite)],
      [word('output', '输出'), count(step.output)],
      [word('reasoning', '推理'), count(step.reasoning)],
    ])}
    ${retries(step, text?.retryReasons ?? [])} ${RECORDS.map((id) => records(steps.records[id], step))}
    ${passage(lane.name ? word('Task', '任务') : word('Prompt', '提示词'), promptOf(run, step))}
    ${passage(word('Reasoning', '推理'), text?.reasoning)} ${passage(word('Answer', '回答'), text?.text)}
    ${step.calls.map((one, index) => call(one, text?.calls[index], steps))}
    ${overview().withText ? nothing : html`<p class="note">${prose(withoutText)}</p>`}`
}

/** @type {(table: Table | null, step: Step) => unknown} */
function buildErrors(table, step) {
  const rows = table?.rows.filter((row) => row.step === step.number) ?? []
  if (!table || rows.length === 0) return nothing
  /** @type {(row: TableRow) => unknown} */
  const item = ({ cells: [code, message, place] }) =>
    html`<li><b class="bad">${code}</b> ${message} ${place ? html`<code>${place}</code>` : nothing}</li>`
  return html`<h4>${table.title}</h4>
    <ol class="build-errors">
      ${rows.map(item)}
    </ol>`
}

/** @type {(step: Step, reasons: string[]) => unknown} */
function retries(step, reasons) {
  if (step.retries.length === 0) return nothing
  /** @type {(lengths: number[], index: number) => unknown} */
  const item = (lengths, index) => {
    const [request, wait] = lengths.map(duration)
    const story = word(
      `The request failed after ${request}; the next waited ${wait}.`,
      `请求在 ${request} 后失败，等待 ${wait} 后重试。`,
    )
    return html`<li>${story} <span class="bad">${reasons[index]}</span></li>`
  }
  return html`<h3>${word('Retries', '重试')}</h3>
    <ol>
      ${step.retries.map(item)}
    </ol>`
}

/** @type {(table: Table | null, step: Step) => unknown} */
function records(table, step) {
  const rows = table?.rows.filter((row) => row.step === step.number) ?? []
  if (!table || rows.length === 0) return nothing
  /** @type {(row: TableRow) => unknown} */
  const shown = ({ cells }) =>
    labelled(cells.map((cell, column) => [table.headers[column], !['', '-'].includes(textAndTone(cell)[0]) && cell]))
  return html`<h3>${table.title}</h3>
    ${rows.map(shown)}`
}

/** @type {(call: Call, text: CallText | undefined, steps: Steps) => unknown} */
function call({ tool, duration: time, size, status, exitCode, subagent }, text, steps) {
  /** @type {Partial<Record<NonNullable<Call['status']>, string>>} */
  const states = {
    error: word('failed', '失败'),
    aborted: word('aborted', '已中止'),
    running: word('running', '运行中'),
  }
  const trouble = [status && states[status], exitCode && word(`exit code ${exitCode}`, `退出码 ${exitCode}`)].filter(
    Boolean,
  )
  return html`<h3 class="call">
      ${tool} <span class="bad">${trouble.join(', ')}</span>
      <span class="note">${duration(time)} · ${bytes(size)}</span>
      ${subagent ? stepLink(subagent, `→ ${whoseStep(steps.all[subagent - 1])}`) : nothing}
    </h3>
    ${fields(text?.input, '').map(([name, value]) => passage(name || word('input', '输入'), value))}
    ${passage(word('result', '结果'), text?.output)} ${passage(word('error', '错误'), text?.error, 'bad')}`
}

/**
 * Lists each value in a tool's input with its path. As JSON, commands and files would be full of escapes.
 * @type {(value: unknown, path: string) => [string, string][]}
 */
const fields = (value, path) =>
  typeof value === 'object' || value === undefined
    ? Object.entries(value ?? {}).flatMap(([key, inner]) => fields(inner, path ? `${path}.${key}` : key))
    : [[path, String(value)]]
