// Generated from the Rust types by `npm run generate`.

/**
 * @minItems 4
 * @maxItems 4
 */
export type Embedded = [PageIndex, RunDetails, PackedSteps, Texts]
/**
 * Something notable about a step. The most serious come first, and a chart shows only a step's first mark.
 */
export type Mark =
  | 'failed'
  | 'aborted'
  | 'redBuild'
  | 'toolError'
  | 'exitCode'
  | 'lostCache'
  | 'retried'
  | 'asked'
  | 'compaction'
  | 'reverted'
  | 'running'
  | 'greenBuild'
/**
 * A cell's text alone, or its text and the CSS class that colours it.
 */
export type TableCell = string | [string, string]
/**
 * A tool call: an index into `tools`, its duration, the bytes of its result, and anything unusual about it.
 */
export type PackedCall = [number, number, number] | [number, number, number, CallDetails]
export type ToolStatus = 'running' | 'completed' | 'error' | 'aborted'

/**
 * The content of the element `#overview`, which the page reads first.
 */
export interface PageIndex {
  writtenAt: string
  version: string
  /**
   * What stands before an amount of money.
   */
  currencySign: string
  /**
   * What one USD is in the reader's currency.
   */
  perUsd: number
  withText: boolean
  /**
   * In megabytes.
   */
  maxSize: number
  names: Vocabulary
  /**
   * Null on the page of a single run.
   */
  night: NightSummary | null
  runs: RunEntry[]
  /**
   * How many older runs there was no room to list.
   */
  unlisted: number
}
/**
 * The words that people read for the keys in the data.
 */
export interface Vocabulary {
  outcomes: {
    [k: string]: string
  }
  waits: NamedWait[]
  marks: NamedMark[]
}
export interface NamedWait {
  key: string
  name: string
}
export interface NamedMark {
  key: Mark
  name: string
}
export interface NightSummary {
  title: string
  from: string | null
  to: string | null
  outcomes: OutcomeCount[]
  runs: number
  jobs: number
  /**
   * The latest runs of the first of the `troubledJobs` jobs that need a look.
   */
  troubled: Troubled[]
  troubledJobs: number
  /**
   * Whether some job did not get to its end.
   */
  hasUnfinished: boolean
  listCost: string
  /**
   * Null unless it differs from the cost.
   */
  billed: string | null
  /**
   * The cost of all runs, divided by the `greenRuns` whose build passed.
   */
  perGreen: string | null
  greenRuns: number
  /**
   * The range of the best saving.
   */
  saving: string
  savings: Table | null
  tokens: string
  cacheHit: string
  unpricedRuns: number
  /**
   * Says whether the costs are estimates, and what they lack.
   */
  legend: string
  sources: Table | null
  findings: NightFinding[]
  /**
   * The most widespread of the `errorKinds` different build errors.
   */
  errors: NightError[]
  errorKinds: number
  comparison: BatchComparison | null
  answers: Answers
}
/**
 * How many jobs have a latest run with this outcome.
 */
export interface OutcomeCount {
  outcome: string
  jobs: number
}
export interface Troubled {
  id: string
  name: string
  outcome: string
  reason: string
}
export interface Table {
  title: string
  /**
   * Empty for a list of labelled facts.
   */
  headers: string[]
  /**
   * For each column, whether it holds numbers.
   */
  isNumeric: boolean[]
  rows: TableRow[]
}
export interface TableRow {
  cells: TableCell[]
  /**
   * A line of its own under the row.
   */
  note?: TableCell | null
  /**
   * The number of the step that the row links to.
   */
  step?: number | null
  /**
   * The id of the run that the row links to.
   */
  run?: string | null
  /**
   * In a table that sorts, the figure behind each cell that has one.
   */
  values?: (number | null)[]
}
/**
 * The findings of one kind and cause in all runs.
 */
export interface NightFinding {
  kind: string
  cause: string | null
  title: string
  runs: number
  count: number
  listCost: string
  advice: string
  /**
   * The batches that had them, with the latest run's first. Empty if all runs are of one batch.
   */
  batches: string[]
  /**
   * The id of the run in which they cost most.
   */
  run: string
  /**
   * The job of that run.
   */
  name: string
  /**
   * Whether a first screen shows them.
   */
  isNotable: boolean
}
export interface NightError {
  code: string | null
  message: string | null
  runs: number
  count: number
  jobs: string[]
  /**
   * Those whose latest run still has it.
   */
  stalledJobs: string[]
  listCost: string
  /**
   * The id of the latest run that had the error.
   */
  run: string
  /**
   * The step of the first build in that run that had it.
   */
  step: number | null
  /**
   * The fix that took the fewest edits, of those that apply to a stalled job if any does.
   */
  fix: NightFix | null
  /**
   * Whether the stalled jobs have another error with the same code.
   */
  isFixOfAnother: boolean
  /**
   * The error as the run that fixed it had it, where that is not `message`.
   */
  fixedMessage: string | null
}
export interface NightFix {
  /**
   * The id of the run that made it.
   */
  run: string
  /**
   * The job of that run, or else its id.
   */
  name: string
  /**
   * The first few of the `stepCount` steps that edited.
   */
  steps: number[]
  stepCount: number
  /**
   * The first few of its `editCount` edits. Empty on a page without text.
   */
  edits: ShownEdit[]
  editCount: number
}
export interface ShownEdit {
  step: number
  files: string
  lines: ShownLine[]
  linesLeftOut: number
  /**
   * The command line, if a shell made the edit.
   */
  command: string | null
}
export interface ShownLine {
  isAdded: boolean
  text: string
}
/**
 * The tables of `diff --batch`.
 */
export interface BatchComparison {
  /**
   * The name of the earlier side.
   */
  a: string
  /**
   * The name of the later side.
   */
  b: string
  jobs: Table | null
  /**
   * How many jobs the table had no room for.
   */
  jobsLeftOut: number
  details: Table[]
}
export interface Answers {
  time: Table[]
  providers: Table[]
  /**
   * By model, provider and host, each only where there is more than one.
   */
  merits: Table[]
}
/**
 * A run as the page lists it.
 */
export interface RunEntry {
  /**
   * False for a run that is on the page only as part of the baseline, and so is in no total.
   */
  isCounted: boolean
  /**
   * The run's position on the page, which names the elements that hold its steps and its text.
   */
  place: number
  id: string
  title: string | null
  job: string | null
  batch: string | null
  model: string | null
  outcome: string
  /**
   * Sorts the outcomes. The lowest needs a person most.
   */
  urgency: number
  reason: string
  lastBuild: LastBuild | null
  start: {
    text: string
    value: number
  }
  /**
   * The offset from UTC, in milliseconds, of the machine that wrote the page, at the start of the run.
   */
  utcOffset: number
  duration: {
    text: string
    value: number
  }
  listCost: {
    text: string
    value: number | null
  }
  billed: {
    text: string
    value: number | null
  }
  billDiffers: boolean
  /**
   * The range of the best saving. Its value is the low end.
   */
  saving: {
    text: string
    value: number | null
  }
  tokens: {
    text: string
    value: number | null
  }
  peakContext: {
    text: string
    value: number | null
  }
  cacheHit: string
  steps: {
    text: string
    value: number
  }
  builds: {
    text: string
    value: number
  }
  failedBuilds: {
    text: string
    value: number
  }
  failures: {
    text: string
    value: number
  }
}
export interface LastBuild {
  tool: string
  result: TableCell
  step: number | null
}
/**
 * The content of the element `#details-N`.
 */
export interface RunDetails {
  savings: Table | null
  findings: FindingGroup[]
  sources: Table | null
  agents: Table | null
  time: Table | null
  cost: Table | null
  code: Table | null
  facts: Table | null
  caveats: Table | null
  prices: Table | null
}
/**
 * A run's findings of one kind and cause.
 */
export interface FindingGroup {
  kind: string
  cause: string | null
  title: string
  count: number
  listCost: string
  advice: string
  /**
   * The dearest few of the `count` findings.
   */
  cases: FindingCase[]
}
export interface FindingCase {
  detail: string
  listCost: string
  /**
   * The numbers of the first few of its `stepCount` steps.
   */
  steps: number[]
  stepCount: number
}
/**
 * The content of the element `#steps-N`. Steps are numbered from 1: the root's, then each subagent's.
 */
export interface PackedSteps {
  count: number
  columns: StepColumns
  setups: StepSetup[]
  /**
   * The names of the tools that were called.
   */
  tools: string[]
  lanes: PackedLane[]
  /**
   * For each of `names.marks`, the numbers of the steps that have it.
   */
  marks: number[][]
  /**
   * Why a step lost its cache, by the step's number.
   */
  causes: {
    [k: string]: string
  }
  /**
   * Why a step was cut short, by the step's number.
   */
  stops: {
    [k: string]: string
  }
  /**
   * By a step's number, each of its failed requests: how long the request lasted, and how long the wait after it.
   */
  retries: {
    [k: string]: [number, number][]
  }
  records: RecordTables
}
/**
 * Each column has one item for each step. A column in which every item would be null is left out.
 */
export interface StepColumns {
  /**
   * Milliseconds from the start of the step before, or of the run, to the start of this one.
   */
  sincePrevious: number[]
  duration: number[]
  firstToken?: (number | null)[]
  input?: (number | null)[]
  cacheRead?: (number | null)[]
  cacheWrite?: (number | null)[]
  output?: (number | null)[]
  reasoning?: (number | null)[]
  context?: (number | null)[]
  /**
   * In millionths of a dollar.
   */
  listCost?: (number | null)[]
  /**
   * In millionths of a dollar. It is given only where the list cost is an estimate, since otherwise they are equal.
   */
  billed?: (number | null)[]
  /**
   * An index into `setups`.
   */
  setup: number[]
  calls: PackedCall[][]
}
export interface CallDetails {
  /**
   * Left out for a call that completed.
   */
  status?: ToolStatus | null
  /**
   * Left out when it is 0.
   */
  exitCode?: number | null
  /**
   * The number of the first step of the subagent that the call started.
   */
  subagent?: number | null
}
/**
 * What many steps have in common, stored once.
 */
export interface StepSetup {
  agent: string | null
  model: string | null
}
/**
 * One session's time from the start of the run, cut into stretches by what it was waiting for.
 */
export interface PackedLane {
  /**
   * Null for the main session.
   */
  name: string | null
  title: string | null
  /**
   * 0 for the main session, 1 for its subagents, and so on.
   */
  depth: number
  /**
   * The number of the session's first step, or null if it has none.
   */
  first: number | null
  /**
   * How many steps the session has.
   */
  count: number
  /**
   * One digit for each stretch: an index into `names.waits`, or one past its end for idle time.
   */
  kinds: string
  /**
   * Each stretch's length in milliseconds.
   */
  lengths: number[]
}
/**
 * A table without rows is null.
 */
export interface RecordTables {
  builds: Table | null
  /**
   * Each error's code, message and place.
   */
  buildErrors: Table | null
  failures: Table | null
  permissions: Table | null
  questions: Table | null
  fixCycles: Table | null
  droid2hmos: Table | null
  subagents: Table | null
  rounds: Table | null
  tools: Table | null
  otherAgents: Table | null
  harness: Table | null
}
/**
 * The content of the element `#texts-N`.
 */
export interface Texts {
  /**
   * Each distinct prompt or task once, since many steps follow from the same one.
   */
  prompts: string[]
  steps: StepText[]
}
export interface StepText {
  /**
   * An index into `prompts`.
   */
  prompt: number | null
  reasoning: string
  text: string
  /**
   * What the host said. A cause that the plugin concluded is in `stops`, in both languages.
   */
  error: string | null
  retryReasons: string[]
  calls: CallText[]
}
export interface CallText {
  target: string | null
  input: unknown
  output: string
  error: string | null
}
