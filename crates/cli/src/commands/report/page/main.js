// Shows the view that the address names, inside the frame that all views share.

import { overview, runById } from './data.js'
import { runName, word } from './format.js'
import { nightView } from './night.js'
import { changeStep } from './place.js'
import { adjust, arrive, elsewhere, language, route } from './route.js'
import { runView } from './run.js'
import { html, nothing, render } from './vendor/lit-html.min.js'

const page = /** @type {HTMLElement} */ (document.getElementById('page'))
const prefersDark = matchMedia('(prefers-color-scheme: dark)')
/**
 * How far the reader had scrolled in each view, by its run's id.
 * @type {Map<string | undefined, number>}
 */
const scrolls = new Map()
/** @type {{ id?: string, finding?: string, step?: string }} */
let shown = { id: route().run }

function draw() {
  const [{ night, runs }, { run: id, theme, finding, step }] = [overview(), route()]
  const run = night ? runById(id ?? '') : runs[0]
  const isDark = theme ? theme === 'dark' : prefersDark.matches
  if (id !== shown.id) scrolls.set(shown.id, scrollY)
  document.documentElement.lang = word('en', 'zh-CN')
  document.documentElement.classList.toggle('dark', isDark)
  if (night) document.title = run ? `${runName(run)} · ${night.title}` : night.title

  const view = run ? runView(run) : html`${id ? missing(id) : nothing}${night && nightView(night)}`
  const show = () => void render(html`${topBar(run && night, isDark)}${view}${footer()}`, page)
  const isAnotherStep = id === shown.id && step !== shown.step
  const before = shown
  shown = { id, finding, step }
  if (isAnotherStep) changeStep(show)
  else show()

  if (id !== before.id) scrollTo(0, scrolls.get(id) ?? 0)
  if (id !== before.id) document.getElementById('step')?.focus({ preventScroll: true })
  if (finding !== before.finding) document.querySelector('.finding.chosen')?.scrollIntoView({ block: 'center' })
}

/** @type {(id: string) => unknown} */
function missing(id) {
  const command = html`<code>opencode-metrics report ${id}</code>`
  const advice = word(
    html`It lists only the latest runs; ${command} writes a page of this one.`,
    html`页面只列出最近的运行；${command} 可单独生成它的页面。`,
  )
  return html`<p class="notice">
    ${word(`This page has no run ${id}.`, `此页面中没有运行 ${id}。`)} ${overview().unlisted > 0 ? advice : nothing}
  </p>`
}

/** @type {(night: { title: string } | null | undefined, isDark: boolean) => unknown} */
const topBar = (night, isDark) =>
  html`<nav class="top">
    ${night ? html`<a id="back" href=${elsewhere({})}>← ${night.title}</a>` : html`<span>opencode-metrics</span>`}
    <button id="language" @click=${() => adjust({ lang: language() === 'zh' ? 'en' : 'zh' })}>
      ${word('中文', 'English')}
    </button>
    <button id="theme" @click=${() => adjust({ theme: isDark ? 'light' : 'dark' })}>
      ${isDark ? word('Light', '浅色') : word('Dark', '深色')}
    </button>
    <button @click=${() => print()}>${word('Print', '打印')}</button>
  </nav>`

function footer() {
  const { writtenAt, version, withText } = overview()
  const contents = withText
    ? word('Holds text, with common secrets masked.', '包含对话文本，常见密钥已脱敏。')
    : word('Holds figures and titles only.', '仅包含数据和标题。')
  const origin = word(
    `Written ${writtenAt} by opencode-metrics ${version}. All times are in that time zone.`,
    `由 opencode-metrics ${version} 生成于 ${writtenAt}，所有时间均按该时区显示。`,
  )
  return html`<footer class="note">${origin} ${contents}</footer>`
}

addEventListener('hashchange', arrive)
addEventListener('redraw', draw)
addEventListener('keydown', ({ key }) => key === 'Escape' && adjust({ step: null }))
prefersDark.addEventListener('change', draw)
draw()
