// Measures every speed target in one run and prints a table. `npm run bench -- plugin scan cli imports` picks parts.
// It reads /proc, so it runs on Linux.

import { execFileSync } from 'node:child_process'
import { appendFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { cpus } from 'node:os'
import { join } from 'node:path'

import { CLI, homeAt } from '../__test__/support/command.mjs'
import { readText, root, scratchFolder, writeFiles } from '../__test__/support/files.mjs'
import { HOSTS } from '../__test__/support/host.mjs'
import { Recording } from '../__test__/support/recording.mjs'
import { claudeTranscript, events } from './workload.mjs'

const RUNTIMES = { Bun: [HOSTS[0].binary], Node: [process.execPath, '--expose-gc'] }
const REPEATS = 3

/** @type {(runtime: keyof typeof RUNTIMES, words: unknown[], cwd?: string) => any} */
function probe(runtime, words, cwd) {
  const [[program, ...flags], home] = [RUNTIMES[runtime], scratchFolder()]
  const options = {
    cwd: cwd ?? writeFiles(join(home, 'app'), { README: '' }),
    env: { ...homeAt(home), BUN_BE_BUN: '1' },
    stdio: 'pipe',
    encoding: 'utf8',
  }
  const printed = execFileSync(program, [...flags, join(root, 'bench/probe.mjs'), ...words.map(String)], options)
  rmSync(home, { recursive: true })
  return JSON.parse(printed.trim().split('\n').at(-1))
}

/** Takes the measurements in turn, several times over, so that noise falls on all alike. Gives each figure's median. */
function medians(measurements, repeats = REPEATS) {
  const rounds = Array.from({ length: repeats }, () => measurements.map((measure) => measure()))
  const median = (index, key) =>
    rounds.map((round) => round[index][key]).toSorted((left, right) => left - right)[repeats >> 1]
  return rounds[0].map((figures, index) =>
    Object.fromEntries(Object.keys(figures).map((key) => [key, median(index, key)])),
  )
}

const show = (number) => (number < 100 ? Number(number.toPrecision(3)) : Math.round(number)).toLocaleString('en')
const megabytes = (bytes) => `${show(bytes / 1e6)} MB`

/** @type {(measure: string, figures: string, value: number, limit?: number, isLeast?: boolean) => void} */
function row(measure, figures, value, limit, isLeast = false) {
  const target =
    limit === undefined
      ? ''
      : `${isLeast ? '≥' : '≤'} ${limit}: ${(isLeast ? value >= limit : value <= limit) ? 'met' : 'MISSED'}`
  console.log(`| ${measure} | ${figures} | ${show(value)} | ${target} |`)
}

function plugin() {
  for (const runtime of ['Bun', 'Node']) {
    const names = ['ours', 'empty', 'logger', ...(runtime === 'Bun' ? ['telemetry'] : [])]
    const paced = medians(names.map((name) => () => probe(runtime, ['paced', name, 40])))
    for (const [measure, key, limit] of [
      ['host time per step', 'msPerStep', 0.8],
      ['99.9th percentile of a call', 'p999', 0.5],
    ]) {
      const figures = names.map((name, index) => `${name} ${show(paced[index][key])}`).join(', ')
      row(
        `${runtime}: ${measure}, over ${names.at(-1)}'s`,
        `${figures} ms`,
        paced[0][key] / paced.at(-1)[key],
        runtime === 'Bun' ? limit : undefined,
      )
    }
    for (const kind of ['deltas', 'timers', 'events', 'hooks']) {
      const others = names.map((name, index) => `${name} ${show(paced[index][kind])}`).slice(1)
      row(`${runtime}: our time per step in ${kind}, ms`, others.join(', '), paced[0][kind])
    }
    const [short, long, logger] = medians(
      [
        ['ours', 1000],
        ['ours', 10_000],
        ['logger', 1000],
      ].map((words) => () => probe(runtime, ['unpaced', ...words])),
    )
    row(
      `${runtime}: events per second, over logger's`,
      `ours ${show(short.perSecond)}, logger ${show(logger.perSecond)}`,
      short.perSecond / logger.perSecond,
      2,
      true,
    )
    row(
      `${runtime}: time of 10,000 steps, over 1,000`,
      `${show(long.ms)} ms, ${show(short.ms)} ms`,
      long.ms / short.ms,
      12,
    )
    row(
      `${runtime}: peak memory growth, over snapshot`,
      `${megabytes(long.growth)}, ${megabytes(long.snapshotBytes)}`,
      long.growth / long.snapshotBytes,
      3,
    )
    row(
      `${runtime}: event log, over logger's`,
      `${megabytes(short.logBytes)}, ${megabytes(logger.logBytes)}`,
      short.logBytes / logger.logBytes,
      0.25,
    )
    const { early, late } = probe(runtime, ['longLived'])
    row(
      `${runtime}: memory after 2,000 sessions, over 1,000`,
      `${megabytes(late.memory)}, ${megabytes(early.memory)}`,
      late.memory / early.memory,
      1.1,
    )
    row(
      `${runtime}: open files gained, plus our threads, when idle`,
      `${late.files} and ${early.files} files, ${late.threads} threads`,
      late.files - early.files + late.threads,
      0,
    )
    row(`${runtime}: import and start, ms`, '', medians([() => probe(runtime, ['start'])], 9)[0].ms, 15)
  }
}

function scan() {
  const files = Array.from({ length: 20_000 }, (_, index) => [
    `m${index % 20}/src/main/ets/p${index % 1000}/F${index}.ets`,
    'const line = "of a source file"\n'.repeat(100),
  ])
  const project = writeFiles(scratchFolder(), { 'AppScope/app.json5': '{}', ...Object.fromEntries(files) })
  const once = () => (
    rmSync(join(project, 'metrics'), { recursive: true, force: true }),
    rmSync(join(project, 'events'), { recursive: true, force: true }),
    probe('Node', ['scan'], project)
  )
  const [{ cold, warm, lines }] = medians([once])
  if (lines !== 2e6) throw new Error(`the scan counted ${lines} lines`)
  row('Count 20,000 files, first time, ms', `${show(lines)} lines`, cold, 2000)
  row('Count 20,000 files, again, ms', '', warm, 300)
}

function cli() {
  const { dirs } = new Recording().save(events('ses_0000', 92))
  const [name] = readdirSync(dirs.metricsDir).filter((file) => file.endsWith('.json'))
  const snapshot = readText(dirs.metricsDir, name)
  for (let copy = 1; copy < 2000; copy++) {
    const id = `ses_${String(copy).padStart(4, '0')}`
    writeFileSync(join(dirs.metricsDir, name.replace('ses_0000', id)), snapshot.replaceAll('ses_0000', id))
  }
  execFileSync('sync')
  for (const [words, limit] of [
    [['list'], 300],
    [['show'], 150],
    [['search', 'router', '迁移'], 5000],
  ]) {
    const once = () => {
      const began = performance.now()
      execFileSync(process.execPath, [CLI, ...words, '--metrics-dir', dirs.metricsDir], {
        stdio: ['ignore', 'pipe', 'ignore'],
        env: homeAt(scratchFolder()),
      })
      return { ms: performance.now() - began }
    }
    row(
      `\`${words[0]}\`, ms`,
      `2,000 snapshots of ${show(Buffer.byteLength(snapshot) / 1000)} KB`,
      medians([once], 5)[0].ms,
      limit,
    )
  }
}

function imports() {
  for (const steps of [20_000, 150_000]) {
    const transcript = join(scratchFolder(), 'session.jsonl')
    for (const lines of claudeTranscript(steps, 500e6)) appendFileSync(transcript, lines)
    const [figures] = medians([() => probe('Node', ['import', transcript])])
    if (figures.steps !== steps) throw new Error(`the import found ${figures.steps} steps`)
    const size = megabytes(statSync(transcript).size)
    row(`\`import\` of ${show(steps)} steps, peak MB`, `${size} in ${show(figures.ms)} ms`, figures.peak / 1e6)
    rmSync(transcript)
  }
}

console.log(
  `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}\n\n| Measure | Figures | Result | Target |\n|---|---|---|---|`,
)
const chosen = process.argv.slice(2)
for (const [name, part] of Object.entries({ plugin, scan, cli, imports }))
  if (chosen.length === 0 || chosen.includes(name)) part()
