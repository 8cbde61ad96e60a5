// Reads what the command embedded. A run's steps and text are parsed when they are first shown.

import { language } from './route.js'

/**
 * @typedef {{ text: string, value: number | null }} Figure
 * @typedef {string | [text: string, tone: string]} Cell
 * @typedef {{ cells: Cell[], note?: Cell, step?: number, run?: string }} Row
 * @typedef {{ title: string, headers: string[], isNumeric: boolean[], rows: Row[] }} Table
 * @typedef {Record<string, any>} Run As `run.rs` writes it.
 * @typedef {Record<string, any>} Night As `night/mod.rs` writes it.
 * @typedef {Record<string, any>} Step One row of the columns that `steps.rs` writes, with its lane and marks.
 * @typedef {{ all: Step[], lanes: any[], records: Record<string, Table | null>, isPriced: boolean }} Steps
 */

/** @type {Map<string, any>} */
const parsed = new Map()

/** @type {<T>(key: string, make: () => T) => T} */
function once(key, make) {
  if (!parsed.has(key)) parsed.set(key, make())
  return parsed.get(key)
}

/** @type {(id: string, reviver?: (key: string, value: any) => any) => any} */
const read = (id, reviver) => JSON.parse(document.getElementById(id)?.textContent ?? 'null', reviver)

/** @type {(id: string) => any} */
function readInLanguage(id) {
  const spoken = language()
  return read(id, (_, value) => (value?.en !== undefined && value.zh !== undefined ? value[spoken] : value))
}

export const overview = () => once(`overview ${language()}`, () => readInLanguage('overview'))

/** @type {(id: string | undefined) => Run | undefined} */
export const runById = (id) =>
  once(`runs ${language()}`, () => new Map(overview().runs.map((/** @type {Run} */ run) => [run.id, run]))).get(id)

/**
 * Null where the page has none.
 * @type {(run: Run) => { prompts: string[], steps: any[] } | null}
 */
export const textsOf = (run) => once(`texts ${run.place}`, () => read(`texts-${run.place}`))

/**
 * Null where they are left out.
 * @type {(run: Run) => Steps | null}
 */
export const stepsOf = (run) =>
  once(`steps ${run.place} ${language()}`, () => {
    const stored = readInLanguage(`steps-${run.place}`)
    return stored && unpack(stored)
  })

/** @type {(stored: any) => Steps} */
function unpack({ count, columns, setups, tools, lanes, marks, causes, retries, records }) {
  const [names, isPriced] = [Object.keys(columns), 'listCost' in columns]
  let start = 0
  const all = Array.from({ length: count }, (_, index) => {
    /** @type {Step} */
    const step = { number: index + 1, marks: [], cause: causes[index + 1], retries: retries[index + 1] ?? [] }
    for (const name of names) step[name] = columns[name][index]
    step.start = start += step.sincePrevious
    step.calls = step.calls.map(([tool, duration, size, unusual]) => ({
      tool: tools[tool],
      duration,
      size,
      ...unusual,
    }))
    step.uncached = typeof step.context === 'number' ? step.context - (step.cacheRead ?? 0) : null
    // Without prices, what the cache didn't cover is the best sign of expense.
    const fresh = step.uncached === null ? null : step.uncached + step.output + (step.reasoning ?? 0)
    step.weight = isPriced ? step.listCost : fresh
    return Object.assign(step, setups[step.setup])
  })
  for (const lane of lanes) {
    lane.steps = lane.first ? all.slice(lane.first - 1, lane.first - 1 + lane.count) : []
    for (const step of lane.steps) step.lane = lane
  }
  for (const [index, mark] of overview().names.marks.entries())
    for (const number of marks[index]) all[number - 1].marks.push(mark)
  return { all, lanes, records, isPriced }
}
