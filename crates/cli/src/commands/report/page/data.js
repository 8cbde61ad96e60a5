// Reads what the command embedded. A run's steps and text are parsed when they are first shown.

import { language } from './route.js'

/** @import { CallDetails, NamedMark, PackedLane, PackedSteps, PageIndex, RecordTables } from './embedded.js' */
/** @import { RunDetails, RunEntry, StepColumns, StepSetup, Texts } from './embedded.js' */

/**
 * @typedef {{ [Name in keyof StepColumns]: NonNullable<StepColumns[Name]>[number] }} StoredStep One item of each column.
 * @typedef {Omit<StoredStep, 'calls'> & StepSetup & StepDetails} Step
 * @typedef {CallDetails & { tool: string, duration: number, size: number }} Call
 * @typedef {PackedLane & { steps: Step[] }} Lane
 * @typedef {{ all: Step[], lanes: Lane[], records: RecordTables, isPriced: boolean }} Steps
 */

/**
 * @typedef {object} StepDetails
 * @property {number} number Counts from 1.
 * @property {number} start Milliseconds since the start of the run.
 * @property {Lane} lane
 * @property {Call[]} calls
 * @property {NamedMark[]} marks
 * @property {string | undefined} cause Why the step lost its cache, if it did.
 * @property {string | undefined} stop Why the step was cut short, where the host gave no message.
 * @property {string[]} recorded What the run's tables say of the step.
 * @property {PackedSteps['retries'][string]} retries
 * @property {number | null} uncached The tokens of the prompt that were not read from the cache.
 * @property {number | null} weight What ranks the step by expense: its list cost, or its tokens in a run without prices.
 * @property {string} [searchable] The step's words in lower case, kept from the first search.
 */

/** @type {Map<string, any>} */
const parsed = new Map()

/** @type {<T>(key: string, make: () => T) => T} */
function once(key, make) {
  if (!parsed.has(key)) parsed.set(key, make())
  return parsed.get(key)
}

/** @type {(id: string) => any} */
const read = (id) => JSON.parse(document.getElementById(id)?.textContent ?? 'null')

/**
 * Changes `value` in place. A reviver would do the same, but is slow on thousands of runs.
 * @type {(value: any, spoken: string) => any}
 */
function inLanguage(value, spoken) {
  if (typeof value !== 'object' || value === null) return value
  if (value.en !== undefined && value.zh !== undefined) return value[spoken]
  for (const key of Object.keys(value)) value[key] = inLanguage(value[key], spoken)
  return value
}

/** @type {(id: string) => any} */
const readInLanguage = (id) => inLanguage(read(id), language())

/** @type {() => PageIndex} */
export const overview = () => once(`overview ${language()}`, () => readInLanguage('overview'))

/** @type {(id: string) => RunEntry | undefined} */
export const runById = (id) =>
  once(
    `runs ${language()}`,
    () =>
      new Map(
        overview()
          .runs.toReversed()
          .map((run) => [run.id, run]),
      ),
  ).get(id)

/**
 * Returns null if the run's findings and tables were left out to keep the page small.
 * @type {(run: RunEntry) => RunDetails | null}
 */
export const detailsOf = (run) =>
  once(`details ${run.place} ${language()}`, () => readInLanguage(`details-${run.place}`))

/**
 * Returns null if the page holds no text for the run.
 * @type {(run: RunEntry) => Texts | null}
 */
export const textsOf = (run) => once(`texts ${run.place}`, () => read(`texts-${run.place}`))

/**
 * The prompt or task that the step follows from, if the page holds it.
 * @type {(run: RunEntry, step: Step) => string | undefined}
 */
export function promptOf(run, step) {
  const texts = textsOf(run)
  const index = texts?.steps[step.number - 1].prompt
  return typeof index === 'number' ? texts?.prompts[index] : undefined
}

/**
 * Returns null if the run's steps were left out to keep the page small.
 * @type {(run: RunEntry) => Steps | null}
 */
export const stepsOf = (run) =>
  once(`steps ${run.place} ${language()}`, () => {
    const stored = readInLanguage(`steps-${run.place}`)
    return stored && unpack(stored)
  })

/** @type {(columns: StepColumns, index: number) => StoredStep} */
const rowOf = (columns, index) =>
  /** @type {StoredStep} */ (Object.fromEntries(Object.entries(columns).map(([name, items]) => [name, items[index]])))

/** @type {(stored: PackedSteps) => Steps} */
function unpack({ count, columns, setups, tools, lanes: packedLanes, marks, causes, stops, retries, records }) {
  const isPriced = columns.listCost !== undefined
  /** @type {Lane[]} */
  const lanes = packedLanes.map((lane) => ({ ...lane, steps: [] }))
  /** @type {Lane[]} */
  const laneOfStep = Array.from({ length: count })
  for (const lane of lanes) if (lane.first) laneOfStep.fill(lane, lane.first - 1, lane.first - 1 + lane.count)

  let start = 0
  /** @type {Step[]} */
  const all = laneOfStep.map((lane, index) => {
    const [row, number] = [rowOf(columns, index), index + 1]
    const uncached = typeof row.context === 'number' ? row.context - (row.cacheRead ?? 0) : null
    // Without prices, the tokens that the cache didn't cover are the best sign of expense.
    const fresh = uncached === null ? null : uncached + (row.output ?? 0) + (row.reasoning ?? 0)
    start += row.sincePrevious
    return {
      ...row,
      ...setups[row.setup],
      number,
      start,
      lane,
      calls: row.calls.map(([tool, duration, size, details]) => ({ tool: tools[tool], duration, size, ...details })),
      marks: [],
      cause: causes[number],
      stop: stops[number],
      recorded: [],
      retries: retries[number] ?? [],
      uncached,
      weight: isPriced ? (row.listCost ?? null) : fresh,
    }
  })
  for (const table of [records.builds, records.buildErrors, records.failures, records.permissions, records.questions])
    for (const { step, cells } of table?.rows ?? [])
      if (step) all[step - 1].recorded.push(cells.map((cell) => (Array.isArray(cell) ? cell[0] : cell)).join(' '))
  for (const step of all) step.lane.steps.push(step)
  for (const [index, mark] of overview().names.marks.entries())
    for (const number of marks[index]) all[number - 1].marks.push(mark)
  return { all, lanes, records, isPriced }
}
