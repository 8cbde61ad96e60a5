// The report in a real browser.

import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'

import { Command } from './support/command.mjs'
import { Session, ticking } from './support/events.mjs'
import { Recording } from './support/recording.mjs'

const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name))
const executablePath =
  process.env.CHROMIUM ?? ['chromium', 'chromium-browser', 'google-chrome'].flatMap(onPath).find(existsSync)
const HOSTILE = '</script></title><img src=x onerror="document.body.dataset.owned=1"> @@script@@ <!-- 中文'

/** How many pixels of a canvas have the colour that the page calls `name`. */
function pixels([id, name]) {
  const colour = getComputedStyle(document.querySelector(`.legend i[style*="--${name})"]`))
    .color.match(/\d+/g)
    .join()
  const canvas = document.getElementById(id)
  const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height)
  let count = 0
  for (let index = 0; index < data.length; index += 4)
    count += Number(data[index + 3] === 255 && `${data[index]},${data[index + 1]},${data[index + 2]}` === colour)
  return count
}

test(
  'a report of 5,000 steps draws, zooms, opens steps, turns dark, and runs nothing recorded',
  { skip: !executablePath && 'no Chromium on PATH or in CHROMIUM' },
  async (t) => {
    const [command, clock] = [new Command(), ticking(Date.now())]
    const [session, child] = [new Session('s', { title: HOSTILE, clock }), new Session('c', { parentID: 's', clock })]
    const recording = new Recording({ dirs: command.dirs }).send(
      session.create(),
      session.prompt(HOSTILE),
      session.step({ deltas: [HOSTILE], tool: [HOSTILE, { HOSTILE }] }),
    )
    for (let step = 2; step < 5000; step++)
      recording.send(session.step({ deltas: [], tool: ['read', {}, `output ${step}`] }))
    recording
      .send(child.create(), child.round('help', { agent: 'explore', deltas: [] }), session.idle())
      .runtime.dispose()
    const path = (await command.text('report', '--with-text')).trim()

    const { chromium } = await import('playwright-core')
    const browser = await chromium.launch({
      executablePath,
      args: ['--disable-background-networking', '--disable-component-update', '--disable-quic'],
    })
    t.after(() => browser.close())
    const [page, problems] = [await browser.newPage({ colorScheme: 'light' }), []]
    page.on('pageerror', (error) => problems.push(error.message))
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()))
    page.on('request', (request) => request.isNavigationRequest() || problems.push(request.url()))
    await page.goto(pathToFileURL(path).href)

    assert.equal(await page.textContent('h1'), HOSTILE)
    await page.waitForFunction(pixels, ['tokens', 'input'])
    for (let times = 0; times < 8; times++) await page.click('#zoom-in')
    await page.waitForFunction(pixels, ['timeline', 'tool'])
    await page.click('#tokens')
    assert.match(await page.textContent('#step'), /^Step 2\d{3} · build .*output 2\d{3}$/s)
    await page.fill('#step-number', '1')
    assert.deepEqual((await page.locator('#step pre').allTextContents()).slice(0, 2), [HOSTILE, HOSTILE])
    await page.fill('#step-number', '5000')
    assert.match(await page.textContent('#step'), /^Step 5000 · explore/)

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor)
    const light = await background()
    await page.emulateMedia({ colorScheme: 'dark' })
    assert.notEqual(await background(), light)
    await page.click('#theme')
    assert.equal(await background(), light)
    assert.deepEqual([problems, await page.locator('img, [data-owned]').count()], [[], 0])
    assert.ok((await page.locator('*').count()) < 1000)
  },
)
