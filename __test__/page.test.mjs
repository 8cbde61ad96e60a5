// The page of `report`, as a reader uses it in each browser that is installed.

import assert from 'node:assert/strict'
import { after, afterEach, before, describe, test } from 'node:test'
import { pathToFileURL } from 'node:url'

import { CHROMIUM, FIREFOX } from './support/browser.mjs'
import { Command } from './support/command.mjs'
import { writeFiles } from './support/files.mjs'
import { BUILD, GREEN, Job, red } from './support/job.mjs'

const HOSTILE = '</script></title><img src=x onerror="document.body.dataset.owned=1"> @@data@@ <!-- 中文'
const SCRIPT = 'cat <<END\n"two" lines\nEND'
const [HOUR, DAY] = [3_600_000, 86_400_000]
const [WIDE, PHONE] = [
  { width: 1280, height: 720 },
  { width: 390, height: 700 },
]
/** The steps of the run `busy`. */
const STEP = {
  switched: 3,
  exit: 4,
  retried: 5,
  asked: 6,
  toolError: 7,
  compaction: 8,
  reverted: 9,
  build: 41,
  child: 44,
}
const COLD_STEP = 801

const LONG_PATH = `entry/${'VeryLongFolderName'.repeat(12)}/Index.ets`

const pages = {}

/** Seven nights of one job, a late rerun in the sixth, and two runs at once in the seventh. It is in yuan. */
async function writeWeek() {
  const command = new Command()
  const currency = { code: 'CNY', perUsd: 7 }
  writeFiles(command.cwd, { '.opencode/opencode-metrics.json': JSON.stringify({ currency }) })
  const errors = [1, 2, 3].map(
    (line) =>
      `${line} ERROR: 1060500${line} ArkTS Compiler Error\nError Message: Wrong. At File: ${LONG_PATH}:${line}:10\n`,
  )
  const nights = [1, 2, 3, 4, 5, 6, 7].map((night) => [`n${night}`, night, (9 - night) * DAY])
  for (const [id, night, age] of [...nights, ['twin', 7, 2 * DAY - 1000], ['late', 6, DAY]]) {
    const job = new Job(id, { start: Date.now() - age })
    const groups = [
      job.begin(),
      job.step(...BUILD, `${errors.join('')}> hvigor ERROR: BUILD FAILED in 2 s`, 1),
      job.step('edit', { filePath: 'entry/Index.ets', oldString: 'wrong', newString: `mended ${HOSTILE}` }, 'Edited.'),
      job.step(...GREEN),
      job.reads(12),
      job.cold(),
      job.delegates('Look', 'Small', 1),
      job.delegates('Look', 'Large', 4),
      job.asks(`cat ${LONG_PATH}`, 'once'),
      id === 'n1' ? job.breaksOff() : job.end(),
    ]
    job.record({ dirs: command.dirs, batch: `nightly-port-${night}`, job: 'notes' }, ...groups).runtime.dispose()
  }
  pages.week = (await command.text('report', '--all', '--with-text')).trim()
}

before(async () => {
  if (!CHROMIUM.path && !FIREFOX.path) return
  const command = new Command()
  const record = (id, batch, name, options, groups) => {
    const job = new Job(id, options)
    return job.record({ dirs: command.dirs, batch, job: name }, job.begin(options.title), ...groups(job)).runtime
  }
  const start = Date.now() - DAY
  record('old', 'monday', 'notes', { start: start - DAY }, (job) => [job.step(...red()), job.end()]).dispose()
  record('long', 'tuesday', 'notes', { start, pace: 100 }, (job) => [
    job.reads(COLD_STEP - 1, 40),
    job.cold(),
    job.reads(397, 40),
    job.step(...GREEN),
    job.end(),
  ]).dispose()
  record('busy', 'tuesday', 'maps', { start: start + HOUR, title: HOSTILE }, (job) => [
    job.as('plan', job.reads(2)),
    job.read(),
    job.step('bash', { command: SCRIPT }, HOSTILE, 1),
    job.retried('429 slow down'),
    job.asks('rm -r build', 'once'),
    job.step('read', { filePath: 'missing.kt' }),
    job.compaction(),
    job.undone(),
    ...Array.from({ length: 30 }, (_, index) => job.delegates(`Study screen ${index + 1}`, `Screen ${index + 1}`, 0)),
    ...[1, 2, 3].map(() => job.step(...red())),
    job.end(),
  ]).dispose()
  record('broke', 'tuesday', 'music', { start: start + 2 * HOUR, model: 'claude-haiku-4-5' }, (job) => [
    job.fails('no credit left'),
  ]).dispose()
  const waiting = record('waits', 'tuesday', 'camera', { start: Date.now() - 150_000, pace: 1 }, (job) => [
    job.asks('git push'),
  ])
  const write = async (name, ...words) =>
    (pages[name] = (await command.text('report', '-o', `${name}.html`, ...words)).trim())
  await Promise.all([
    write('night', '--all', '--with-text', '--batch', 'tuesday', '--baseline', 'monday'),
    write('figures', 'busy'),
    write('chinese', 'busy', '--lang', 'zh'),
    writeWeek(),
    write('cut', '--all', '--max-size', '0'),
  ])
  waiting.dispose()
})

/** How far up its canvas, from 0 to 1, a chart has the colour that the page calls `name`. */
function reach([id, name]) {
  const canvas = document.querySelector(`#${id} canvas`)
  if (!canvas?.width) return 0
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`)
  const wanted = hex.match(/\w\w/g).map((pair) => Number.parseInt(pair, 16))
  const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height)
  for (let index = 0; index < data.length; index += 4) {
    const isIt = data[index + 3] > 100 && wanted.every((part, channel) => Math.abs(data[index + channel] - part) < 8)
    if (isIt) return 1 - index / data.length
  }
  return 0
}

/** What sticks out of its card or of the window, and cells so narrow that they break words. */
function misfits() {
  const all = [...document.querySelectorAll('.card :is(td, th, dd, li, a, h2, input), .tile dd')]
  const found = all.filter((element) => {
    const [own, card] = [element, element.closest('.card, .tile')].map((one) => one.getBoundingClientRect())
    const isSqueezed = element.matches('td') && own.width < 60 && own.height > 70
    return own.width > 0 && (own.right > card.right || card.right > innerWidth || isSqueezed)
  })
  return found.map((element) => element.textContent.trim())
}

for (const kind of [CHROMIUM, FIREFOX]) {
  describe(kind.name, { skip: !kind.path && `no ${kind.name} on PATH or in ${kind.name.toUpperCase()}` }, () => {
    let browser, tab
    const problems = []

    async function newTab(options) {
      const opened = await browser.newPage({ viewport: WIDE, locale: 'en-US', ...options })
      opened.on('pageerror', (error) => problems.push(error.message))
      opened.on('console', (message) => message.type() === 'error' && problems.push(message.text()))
      opened.on('request', (request) => /^(file|data):/.test(request.url()) || problems.push(request.url()))
      return opened
    }
    /** Lets the page answer what was just done. */
    const settle = () =>
      tab.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))))
    const open = async (hash, name = 'night') => (await tab.goto(`${pathToFileURL(pages[name])}#${hash}`), settle())
    const click = async (selector, options) => (await tab.locator(selector).first().click(options), settle())
    const texts = async (selector) =>
      (await tab.locator(selector).allInnerTexts()).map((one) => one.replaceAll(/\s+/g, ' ').trim())
    const text = async (selector) => (await texts(selector)).join(' | ')
    const address = async () =>
      Object.fromEntries(new URLSearchParams(await tab.evaluate(() => location.hash.slice(1))))
    const style = (selector, name, pseudo) =>
      tab.$eval(selector, (element, [key, part]) => getComputedStyle(element, part)[key], [name, pseudo])

    before(async () => {
      browser = await kind.launch()
      tab = await newTab()
    })
    after(() => browser.close())
    afterEach(() => assert.deepEqual(problems.splice(0), []))

    test('it opens on the night, and says when it was written', async () => {
      await open('')
      assert.equal(await text('#outcomes h2'), 'The build passed in 1 of 4 jobs. 2 need a look.')
      assert.match(
        await text('.troubles'),
        /failed music no credit left build failed maps the last 3 hvigor builds failed/,
      )
      assert.deepEqual(await texts('#timeline .label'), ['notes', 'maps', 'music', 'camera'])
      assert.match(await text('#comparison'), /monday → tuesday: 1 better.* notes better build failed → build passed/)
      assert.match(await text('#grid'), /notes build failed \$0\.\d\d build passed \$\d/)
      assert.match(await text('#errors'), /10505001 Cannot find name 'router'/)
      assert.match(await text('header'), /4 runs · \d{4}-\d\d-\d\d/)
      assert.match(
        await text('#totals'),
        /Cost per passed build at least \$\d+\.\d\d cost of 4 runs ÷ 1 whose build passed/,
      )
      assert.doesNotMatch(await text('#page'), /~|\d\+|\$\d+\.\d{3}|list cost|green|dearest/i)
      assert.equal(await text('#findings'), 'Findings 3 too small to matter, or with nothing to change')
      assert.match(await text('footer'), /^Written \d{4}-\d\d-\d\d \d\d:\d\d/)
    })

    test('it says where the hours and the plan went, which model did better, and who still has an error', async () => {
      await open('')
      assert.match(await text('#hours'), /running a tool \d.*Slowest commands/)
      assert.match(
        await text('#providers'),
        /mock [\d,]+ [\d.]+M busiest 5h from \d{4}-.* requests, .* tokens, \d jobs/,
      )
      assert.match(
        await text('#merits'),
        /By model .* mock\/claude-sonnet-4-5 1 of 2 \$\d.* mock\/claude-haiku-4-5 - -/,
      )
      assert.match(await text('#errors'), /Still in maps\./)
      assert.match(await text('#outcomes'), /summary --detailed prints the commands that restart/)
    })

    test('the table sorts, a row leads to its run, and every view survives a reload', async () => {
      await open('')
      await click('#runs th a:text("cost")')
      await tab.reload()
      assert.deepEqual((await texts('#runs .name')).slice(0, 2), ['notes', 'maps'])
      await click('#runs td.number')
      await click('#steps .step-link')
      await click('#language')
      await tab.reload()
      assert.deepEqual([await text('h1'), await text('#step h2')], ['notes', `步骤 ${COLD_STEP} · build`])
      await open('run=nothing')
      assert.match(await text('#page'), /This page has no run nothing.*Batch tuesday/)
    })

    test('a finding, an error, a build, a failure and a permission each lead to their step', async () => {
      for (const [hash, link, step, told] of [
        ['', '#findings li:has-text("cause unknown") a', COLD_STEP, /lost cache: cause unknown/],
        ['', '#errors a', STEP.build - 1, /build failed.*10505001/],
        ['run=busy', '#verdict a', STEP.build + 1, /build failed/],
        ['run=busy', '#builds tbody:nth-of-type(2) a', STEP.build, /build failed.*Cannot find name/],
        ['run=busy', '#failures a', STEP.toolError, /tool failed.*cannot .*missing\.kt/],
        ['run=busy', '#permissions a', STEP.asked, /asked a person.*rm -r build/],
      ]) {
        await open(hash)
        if (link.startsWith('#findings')) await click('#minor summary')
        await click(link)
        assert.match(await text('#step h2'), new RegExp(`^Step ${step} `))
        assert.match(await text('#step'), told)
      }
    })

    test('one cold step among 1,200 stands out, is found by a click, and shows its tokens and cost', async () => {
      await open('run=long')
      assert.ok((await tab.evaluate(reach, ['context-chart', 'uncached'])) > 0.5)
      assert.ok((await tab.evaluate(reach, ['cost-chart', 'spend'])) > 0.7)
      const { width } = await tab.locator('#cost-chart .u-over').boundingBox()
      await click('#cost-chart .u-over', { position: { x: (width * COLD_STEP) / 1200 + 2, y: 60 } })
      assert.match(
        await text('#step'),
        /^Step 801 .* started \d{4}-\d\d-\d\d \d\d:\d\d:\d\d .* cost \$0\.19 .*input 64,000 cache read 0 /,
      )
    })

    test('a run whose builds all failed is headlined so, and its charts mark them', async () => {
      await open('run=busy')
      assert.match(await text('#verdict'), /^build failed the last 3 hvigor builds failed.*Last build: hvigor, failed$/)
      assert.match(await text('#totals'), /Failed builds 3 \/ 3 1 tool or step error/)
      for (const mark of [
        ['cost-chart', 'redBuild'],
        ['cost-chart', 'asked'],
        ['context-chart', 'compaction'],
        ['timeline-chart', 'permission'],
      ])
        assert.ok((await tab.evaluate(reach, mark)) > 0, mark.join(' '))
    })

    test('a step says whose it is, how it went and why', async () => {
      for (const [hash, told] of [
        ['run=busy&step=1', /^Step 1 · plan .* completed /],
        [`run=busy&step=${STEP.switched}`, /^Step 3 · build /],
        [`run=busy&step=${STEP.exit}`, /× command failed: exit code 1 /],
        [`run=busy&step=${STEP.retried}`, /× retried .*429 slow down/],
        [`run=busy&step=${STEP.compaction}`, /× compaction /],
        [`run=busy&step=${STEP.reverted}`, /reverted /],
        [`run=busy&step=${STEP.child + 6}`, /^Step 50 · general 7 .* task Screen 7 .* Task Study screen 7 /],
        ['run=broke&step=1', /× step failed Error no credit left/],
      ]) {
        await open(hash)
        assert.match(await text('#step'), told)
      }
    })

    test('text reads as it was written, can be searched, and never runs', async () => {
      await open(`run=busy&step=${STEP.exit}`)
      assert.deepEqual(await tab.locator('#step pre').allTextContents(), [HOSTILE, 'Hello', SCRIPT, HOSTILE])
      await tab.fill('#search', '"TWO" lines')
      assert.deepEqual(await texts('#steps .step-link'), [`step ${STEP.exit}`])
      await open(`step=${STEP.exit}`, 'figures')
      assert.equal(await text('h1'), HOSTILE)
      assert.match(await text('#step'), /exit code 1.*--with-text/)
      assert.equal(await tab.locator('img, [data-owned], pre').count(), 0)
    })

    test('a step opens inside the window and the zoom, and a number out of range is told so', async () => {
      await open('run=long&zoom=10_30&span=0_5000')
      for (const number of ['900', '1201']) {
        // In Firefox the driver can't be relied on to select a number field's text, so `fill` would append.
        await tab.locator('#step-number').evaluate((field) => void (field.value = ''))
        await tab.locator('#step-number').pressSequentially(number)
        await tab.press('#step-number', 'Enter')
        await settle()
        const { y, height } = await tab.locator('#step').boundingBox()
        assert.ok(y >= 0 && y + height <= WIDE.height)
        const { zoom, span } = await address()
        assert.deepEqual([zoom, Number.parseFloat(span) > 5000], ['890_910', true])
      }
      assert.match(await text('#step'), /There is no step 1201: this run has 1,200 steps/)
      await click('#per-step [name=all]')
      assert.equal((await address()).zoom, undefined)
    })

    test('waits are plain words, a pending one lasts until now, and no unit overflows', async () => {
      await open('run=waits')
      assert.match(await text('#permissions'), /pending \dm\d\ds git push/)
      await open('run=busy')
      assert.match(await text('#time'), /host's own work .*starting up, preparing requests/)
      assert.doesNotMatch(await text('#page'), /modelWait|tool-error|undefined|NaN|null/)
      const lengths = await tab.evaluate(async () =>
        [119_970, 59_999, 3_599_999].map((await import('page/format.js')).duration),
      )
      assert.deepEqual(lengths, ['1m59s', '59.9s', '59m59s'])
    })

    test('outcomes and figures are explained, and so are missing messages', async () => {
      await open('')
      assert.match(await text('#outcomes'), /build passed: It finished, and the build passed/)
      assert.match(await text('#totals'), /published prices/)
      assert.equal(await text('.without-messages'), '')
      await open('', 'figures')
      assert.match(await text('#verdict'), /left a build that fails/)
      assert.match(await text('.without-messages'), /Error messages.* are left out/)
    })

    test('a week keeps its order after a late rerun, fits its cards, and shows runs that overlap', async () => {
      await open('', 'week')
      assert.match(await text('#comparison h2'), /nightly-port-6 → nightly-port-7/)
      assert.equal((await texts('#grid th')).at(-1), 'nightly-port-7')
      await click('#minor summary')
      assert.match(await text('#findings'), /from nightly-port-\d, nightly-port-\d/)
      assert.equal(await tab.locator('#timeline .track').count(), 2)
      assert.deepEqual(await tab.evaluate(misfits), [])
    })

    test('a failed build lists its errors, a search finds their codes, and its cycle leads to the fix', async () => {
      await open('run=n7&step=1&q=10605003', 'week')
      assert.deepEqual(
        await texts('.build-errors li'),
        [1, 2, 3].map((line) => `1060500${line} Wrong. ${LONG_PATH}:${line}`),
      )
      await click('#fixCycles a')
      assert.match(await text('#step'), /^Step 2 .*mended/)
      await open('', 'week')
      assert.deepEqual(await tab.locator('.edit :is(code, del, ins)').allTextContents(), [
        'entry/Index.ets',
        'wrong',
        `mended ${HOSTILE}`,
      ])
      assert.equal(await tab.locator('img, [data-owned]').count(), 0)
      await click('#errors .fix')
      assert.match(await text('#step'), /^Step 2 .*mended/)
      await open('q=10505001', 'figures')
      assert.equal(await tab.locator('#steps .step-link').count(), 3)
    })

    test('every amount is in the chosen currency, at its rate', async () => {
      for (const hash of ['', 'run=n7&step=16']) {
        await open(hash, 'week')
        assert.match(await text('#totals'), /^Cost (at least )?¥\d+\.\d\d /)
        assert.doesNotMatch(await text('#page'), /\$/)
      }
      const input = Number(/ input ([\d,]+) cache read 0 /.exec(await text('#step'))[1].replace(',', ''))
      assert.match(await text('#step'), new RegExp(` cost ¥${(((input * 3 + 60 * 15) * 7) / 1e6).toFixed(2)} `))
    })

    test("why a step was cut short is said in the reader's language", async () => {
      await open('run=n1&step=20', 'week')
      assert.equal(await text('#step pre.bad'), 'The session went idle before the step ended')
      await click('#language')
      assert.equal(await text('#step pre.bad'), '该步尚未完成，会话就已空闲')
      assert.doesNotMatch(await text('#page'), /went idle/)
    })

    test("subagents, rounds and cycles have costs, and a subagent's steps can be picked out", async () => {
      await open('run=n7', 'week')
      for (const id of ['subagents', 'rounds', 'fixCycles']) assert.match(await text(`#${id}`), /¥\d+\.\d*[1-9]/)
      await click('#subagents th a:text("cost")')
      assert.match(await text('#subagents tbody'), /Large.*Small/)
      await tab.selectOption('#session', '2')
      assert.deepEqual(new Set((await text('#steps')).match(/general \d(?= ·| \d)/g)), new Set(['general 2']))
    })

    test('the reader keeps their place while steps open, change and close', async () => {
      const top = async (selector) => (await tab.locator(selector).first().boundingBox()).y
      await open('run=busy')
      await tab.locator('#builds a').first().scrollIntoViewIfNeeded()
      const was = await top('#builds a')
      await click('#builds a')
      assert.ok(Math.abs((await top('#builds a')) - was) < 2)
      assert.equal(await tab.evaluate(() => document.activeElement.id), 'step')
      await tab.keyboard.press('Escape')
      assert.ok(await tab.evaluate(() => document.activeElement.matches('#builds a')))

      await open('run=long&list=all&step=1199')
      const back = () => tab.locator('#step [aria-label="Previous step"]').boundingBox()
      const { x } = await back()
      await click('#step [aria-label="Next step"]')
      assert.equal((await back()).x, x)
      assert.equal(await text('#steps .chosen .step-link'), 'step 1200')
    })

    test('going back keeps the language, the theme and the sort', async () => {
      await open('sort=-listCost')
      await click('#runs td a')
      assert.match(await tab.getAttribute('#back', 'href'), /sort=-listCost/)
      await click('#language')
      await click('#theme')
      await tab.evaluate(() => new Promise((done) => (addEventListener('hashchange', () => done()), history.back())))
      assert.deepEqual(await address(), { sort: '-listCost', lang: 'zh', theme: 'dark' })
    })

    test("--lang sets the first language, and a lone lane doesn't cut off its tooltip", async () => {
      await open('', 'chinese')
      assert.match(await text('#verdict'), /^构建失败/)
      await open('run=long')
      await tab.hover('#timeline-chart .u-over')
      await settle()
      assert.match(await text('#timeline-chart .tip'), /^Step \d+/)
      assert.equal(await style('.lanes', 'overflowY'), 'visible')
    })

    test('a page says which runs and steps it left out', async () => {
      await open('', 'cut')
      assert.match(await text('#unlisted'), /within 0 MB, this page lists 1 of 5 runs/)
      await click('#runs td a')
      assert.match(await text('main'), /^running .*This run's steps are left out.* within 0 MB/)
      await click('#back')
      await click('.troubles a:text("maps")')
      assert.match(await text('.notice'), /^This page has no run busy.*opencode-metrics report busy/)
    })

    test("it starts in the browser's language, and switches", async () => {
      const english = tab
      tab = await newTab({ locale: 'zh-CN' })
      try {
        await open('run=busy')
        assert.match(await text('#verdict'), /^构建失败 最后 3 次 hvigor 构建均失败/)
        assert.doesNotMatch(await text('h2:not(#verdict h2), th, dt, .legend'), /\b(?!token|hvigor)[a-z]{3,}/)
        await click('#language')
        await click('#back')
        assert.equal(await text('h1'), 'Batch tuesday')
      } finally {
        await tab.close()
        tab = english
      }
    })

    test('at 390 px nothing runs off its card, charts have the width, and a step is in sight', async (t) => {
      await tab.setViewportSize(PHONE)
      t.after(() => tab.setViewportSize(WIDE))
      for (const hash of ['', 'lang=zh', 'run=busy&step=4']) {
        await open(hash)
        assert.deepEqual(await tab.evaluate(misfits), [])
      }
      for (const id of ['context-chart', 'timeline-chart'])
        assert.ok((await tab.locator(`#${id} .u-over`).boundingBox()).width > 270)
      const { y, height } = await tab.locator('#step').boundingBox()
      assert.ok(y > 0 && y + height <= PHONE.height + 1)
    })

    test(
      'from dark mode it prints dark on white, with whole tables and coloured legends',
      { skip: kind === FIREFOX && 'BiDi cannot emulate print' },
      async () => {
        await tab.emulateMedia({ colorScheme: 'light' })
        await open('run=busy')
        const ink = await style('body', 'color')
        await tab.emulateMedia({ colorScheme: 'dark' })
        await settle()
        assert.notEqual(await style('body', 'color'), ink)
        assert.match(await text('#subagents'), /8 of 30 shown/)
        await tab.emulateMedia({ media: 'print' })
        await tab.setViewportSize({ width: 700, height: 1000 })
        await tab.evaluate(() => dispatchEvent(new Event('beforeprint')))
        assert.equal(await style('body', 'color'), ink)
        assert.equal(await style('.swatch', 'printColorAdjust', '::before'), 'exact')
        assert.equal(await tab.locator('#subagents tbody').count(), 30)
        assert.deepEqual(await tab.evaluate(misfits), [])
        for (const view of [[''], ['', 'week'], ['run=n7&step=1', 'week']]) {
          await open(...view)
          assert.deepEqual(await tab.evaluate(misfits), [])
          assert.ok(await tab.evaluate(() => document.documentElement.scrollWidth <= innerWidth))
        }
      },
    )
  })
}
