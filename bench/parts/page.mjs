// The page of a night: its size, and how soon a browser can use it.

import { execFileSync } from 'node:child_process'
import { statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

import { CHROMIUM } from '../../__test__/support/browser.mjs'
import { CLI, homeAt } from '../../__test__/support/command.mjs'
import { readText, scratchFolder } from '../../__test__/support/files.mjs'
import { Job } from '../../__test__/support/job.mjs'
import { medians, megabytes, probe, row } from '../measure.mjs'

const [RUNS, STEPS] = [30, 1000]
const SIZE = `${RUNS} runs of 1,000 steps`
const [MANY_RUNS, FEW_STEPS] = [5000, 40]

/** Gives the folder. Each job has a run in each of two batches. */
function copiesOfARun(runs, steps) {
  const job = new Job('ses_0000', { pace: 1500 })
  const { dirs, runtime } = job.record({ batch: 'batch-0', job: 'job-0' }, job.begin(), job.work(steps - 1), job.end())
  runtime.dispose()
  const snapshot = readText(dirs.metricsDir, 'ses_0000.json')
  for (let copy = 1; copy < runs; copy++) {
    const id = `ses_${String(copy).padStart(4, '0')}`
    const labelled = snapshot.replaceAll('batch-0', `batch-${copy % 2}`).replaceAll('job-0', `job-${copy >> 1}`)
    writeFileSync(join(dirs.metricsDir, `${id}.json`), labelled.replaceAll('ses_0000', id))
  }
  return dirs.metricsDir
}

/** Gives the path of the page at the default limit. */
function pageOfHistory() {
  const [folder, path] = [copiesOfARun(MANY_RUNS, FEW_STEPS), join(scratchFolder(), 'history.html')]
  for (const limit of [1, 20]) {
    const { peak } = probe('Node', ['report', folder, path, limit])
    const figures = `5,000 runs of ${FEW_STEPS} steps, with a peak memory of ${megabytes(peak)}`
    row(`A page with \`--max-size ${limit}\`, MB`, figures, statSync(path).size / 1e6, limit)
  }
  return path
}

export async function page() {
  const folder = copiesOfARun(RUNS, STEPS)
  const path = join(scratchFolder(), 'night.html')
  const write = () => {
    const [words, began] = [['report', '--all', '-o', path, '--metrics-dir', folder], performance.now()]
    execFileSync(process.execPath, [CLI, ...words], { stdio: 'ignore', env: homeAt(scratchFolder()) })
    return { ms: performance.now() - began }
  }
  row('`report --all`, ms', SIZE, medians([write])[0].ms)
  row('Its page without text, MB', `${SIZE}, a build in every ten`, statSync(path).size / 1e6, 5)
  const history = pageOfHistory()
  if (!CHROMIUM.path) return console.log('| Opening the page | no Chromium on PATH or in CHROMIUM | | not measured |')

  const browser = await CHROMIUM.launch()
  try {
    for (const [view, url, selector, target] of [
      ['the night', pathToFileURL(path).href, '#runs tbody', 2000],
      ['a step of a run', `${pathToFileURL(path)}#run=ses_0017&step=500`, '#cost-chart canvas', 2000],
      ['5,000 runs', pathToFileURL(history).href, '#runs tbody'],
    ]) {
      const times = []
      for (let repeat = 0; repeat < 3; repeat++) times.push(await timeToShow(browser, url, selector))
      row(
        `Opening it on ${view}, ms`,
        'Chromium, until drawn',
        times.toSorted((left, right) => left - right)[1],
        target,
      )
    }
  } finally {
    await browser.close()
  }
}

/** From the start of navigation to the frame after `selector` appears, in a tab with nothing cached. */
async function timeToShow(browser, url, selector) {
  const tab = await browser.newPage()
  await tab.goto(url)
  await tab.waitForSelector(selector)
  const time = await tab.evaluate(
    () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(() => drawn(performance.now())))),
  )
  await tab.close()
  return time
}
