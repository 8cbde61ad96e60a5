// Generated from the Rust types by `npm run generate`.

export type SwitchKind = 'agent' | 'model'
/**
 * How a piece of work stands.
 */
export type Status = 'running' | 'completed' | 'failed' | 'aborted'
/**
 * What time was spent on. Of several that apply at once, the first in this list counts.
 */
export type WaitKind = 'permission' | 'question' | 'retry' | 'subagent' | 'tool' | 'generation' | 'modelWait' | 'host'
export type BuildResult = 'success' | 'failed' | 'unknown'
/**
 * Why work stopped, where that is this plugin's own conclusion rather than an error that the host reported.
 */
export type StopCause =
  | 'process-ended'
  | 'went-idle'
  | 'permission-rejected'
  | 'question-dismissed'
  | 'interrupted'
  | 'unanswered'
  | 'transcript-ends'
  | 'retry-pending'
  | 'agent-exited'
/**
 * A member of the option `limits`.
 */
export type LimitName =
  'maxListCost' | 'maxTokens' | 'maxBatchListCost' | 'maxDuration' | 'maxFailedBuilds' | 'maxRepeats' | 'maxWait'
/**
 * All but `reached` say why a limit could not be judged.
 */
export type StopReason = 'reached' | 'noPrice' | 'unreadablePrices' | 'mistyped'
/**
 * Why a run may have spent more than its totals say.
 */
export type GapKind =
  | 'unreported-steps'
  | 'lost-subagents'
  | 'unrecorded'
  | 'dropped-events'
  | 'unreadable-records'
  | 'stream-breaks'
  | 'turn-breaks-off'
  | 'uncounted-summaries'
  | 'uncounted-output'
  | 'subagents-in-part'
  | 'uncounted-requests'
export type StepKind = 'agent' | 'compaction'
export type ToolStatus = 'running' | 'completed' | 'error' | 'aborted'
/**
 * Why earlier messages changed. `edit` is what remains: a plugin's or the host's own doing.
 */
export type RewriteKind = 'compaction' | 'pruning' | 'revert' | 'edit'
/**
 * How fast a provider was asked to serve a request, which changes its price. A tier called `priority` is `fast`.
 */
export type Speed = 'standard' | 'fast' | 'ultrafast' | 'flex'
/**
 * The part of a request that the provider found changed, and so could not read from its cache.
 */
export type ChangedPart = 'model' | 'tools' | 'system-prompt' | 'messages'
export type Decision = 'once' | 'always' | 'reject' | 'pending' | 'unanswered'
export type QuestionOutcome = 'replied' | 'rejected' | 'pending' | 'unanswered'
export type FailureKind = 'tool-error' | 'droid2hmos-failed' | 'step-aborted' | 'step-error'
export type RootKind = 'harmonyos' | 'android' | 'other'
/**
 * How another agent's session was found.
 */
export type Attribution =
  | 'attributed-stream-json'
  | 'attributed-single-artifact'
  | 'attributed-correlated-artifacts'
  | 'ambiguous-concurrent-artifacts'
  | 'not-observed'
/**
 * Something that went wrong while a run was recorded, imported or read.
 */
export type Notice =
  | {
      kind: 'stream-broke'
      at: number
    }
  | {
      kind: 'turn-breaks-off'
    }
  | {
      kind: 'uncounted-summaries'
    }
  | {
      kind: 'uncounted-requests'
    }
  | {
      kind: 'subagent-missing'
      sessionId: string
    }
  | {
      kind: 'inherited'
      origin: string
      steps: number
      tokens: number
    }
  | {
      kind: 'copied-transcript'
    }
  | {
      kind: 'subagents-in-part'
    }
  | {
      kind: 'text-left-out'
      keptMebibytes: number
    }
  | {
      kind: 'log-incomplete'
    }
  | {
      kind: 'file-set-aside'
      path: string
      problem: string
    }
  | {
      kind: 'read-from-log'
      problem: string
    }
  | {
      kind: 'configuration'
      text: string
    }
  | {
      kind: 'other'
      text: string
    }

/**
 * One root session with all its subagents. Instants are epoch milliseconds, durations milliseconds and cost
 * USD; `null` means "not reported".
 */
export interface MetricsOutput {
  schemaVersion: 1
  header: Header
  status: Status
  /**
   * What each busy session of the tree is doing right now.
   */
  activity: Activity[]
  totals: Totals
  digest: Digest
  /**
   * Time covered by the tree's steps, overlaps once, minus `hangMs`.
   */
  taskDuration: number | null
  /**
   * `taskDuration` over the time from start to end, from 0 to 1.
   */
  taskRatio: number | null
  /**
   * What silences inside steps lasted beyond `hangThresholdMs`.
   */
  hangMs: number | null
  waitBreakdown: WaitBreakdown | null
  /**
   * The root agent's latest system prompt, by model.
   */
  systemPrompts: {
    [k: string]: string
  }
  rounds: Round[]
  /**
   * The root's own steps.
   */
  steps: Step[]
  /**
   * Every descendant, flat, linked by `parentId`.
   */
  subagents: Subagent[]
  /**
   * Null for an import, since no transcript records them.
   */
  permissions: Permission[] | null
  /**
   * Null for an import.
   */
  questions: Question[] | null
  droid2hmosCalls: Droid2HmosCall[]
  failures: Failure[]
  /**
   * Each time that a quota was found spent, anywhere in the tree.
   */
  quotaHits: QuotaHit[]
  builds: Build[]
  fixCycles: FixCycle[]
  codeStats: CodeStats
  planning: Planning
  externalRuns: ExternalRun[]
  /**
   * Set for a session imported from a harness.
   */
  harness: HarnessRun | null
  diagnostics: Diagnostics
  requests: Requests
  /**
   * Private: what the recorder needs to go on from this file.
   */
  state: unknown
}
export interface Header {
  sessionId: string
  title: string | null
  /**
   * The transcript had no title, so this one is the start of its first prompt, and as private as that.
   */
  titleFromPrompt: boolean
  directory: string | null
  /**
   * The root's latest agent.
   */
  agent: string | null
  /**
   * The root's latest model, as "provider/model".
   */
  model: string | null
  /**
   * The root's steps by agent.
   */
  agents: {
    [k: string]: number
  }
  /**
   * The root's steps by model.
   */
  models: {
    [k: string]: number
  }
  switches: Switch[]
  /**
   * The last round's batch.
   */
  batch: string | null
  /**
   * Each change of batch, from the start on. It is left out when all rounds ran in `batch`.
   */
  batches?: BatchStart[]
  job: string | null
  /**
   * Someone named the job. It is left out when the name is only the directory's.
   */
  jobIsGiven?: boolean
  /**
   * Further labels, such as a score or a variant.
   */
  tags: {
    [k: string]: string
  }
  /**
   * The first recorded prompt or step.
   */
  startTime: number
  /**
   * The last work.
   */
  endTime: number
  /**
   * The agent that ran the session: "opencode", a fork of it such as "kilo", "codex" and so on.
   */
  source: string
  hostVersion: string | null
  pluginVersion: string
  /**
   * The host name of the machine on which it last worked.
   */
  machine: string | null
  /**
   * The version of the stored format. Files from before version 3 lack it.
   */
  formatVersion: number
  /**
   * True when `opencode-metrics import` wrote the snapshot.
   */
  imported: boolean
  forked: boolean
  forkedFrom: string | null
  deleted: boolean
  textRecorded: boolean
  hangThresholdMs: number
}
export interface Switch {
  at: number
  kind: SwitchKind
  from: string
  to: string
}
/**
 * The work from `since` on ran in `batch`.
 */
export interface BatchStart {
  batch: string | null
  since: number
}
export interface Activity {
  sessionId: string
  agent: string | null
  state: WaitKind
  detail: string | null
  since: number
  /**
   * The command or file of the tool at work.
   */
  target: string | null
  /**
   * When the model last wrote, or the command last printed.
   */
  heardAt: number | null
  /**
   * Where the host collects the command's output, if it tells of that in no other way.
   */
  outputFile: string | null
  /**
   * The retry waits for a spent quota. It is left out otherwise.
   */
  awaitsQuota?: boolean
  /**
   * When the host means to try again. It is left out unless the host has said so.
   */
  retryAt?: number | null
}
/**
 * The tree's usage: `own` + `subagents` + `overhead`.
 */
export interface Totals {
  tokens: Tokens | null
  cost: number | null
  own: Usage
  subagents: Usage
  overhead: Usage
  unrecorded: Usage
  rounds: number
  steps: number
  toolCalls: number
  toolErrors: number
  tools: {
    [k: string]: ToolStats
  }
  cacheHitRatio: number | null
  /**
   * Steps that ended with no usage.
   */
  unreportedSteps: number
  /**
   * Steps with tokens that the host priced at 0.
   */
  unpricedSteps: number
}
/**
 * Five disjoint counts and their sum.
 */
export interface Tokens {
  input: number
  output: number
  reasoning: number | null
  cacheRead: number | null
  cacheWrite: number | null
  total: number
}
export interface Usage {
  tokens: Tokens | null
  cost: number | null
}
export interface ToolStats {
  calls: number
  errors: number
  durationMs: number
}
/**
 * A few figures from the long lists, so that a listing can stop reading here.
 */
export interface Digest {
  failures: number
  lastBuild: LastBuild | null
  /**
   * The latest failed builds of the last tool that followed one another.
   */
  failedBuildsInARow: number
  /**
   * The most retries of any running step.
   */
  retriesInARow: number
  configWarnings: number
  /**
   * What the tree was doing when its recorder went away; empty unless that is how it ended.
   */
  diedDoing: Activity[]
  /**
   * A failure that still stands, else a last build without a verdict, else the last pass.
   */
  decidingBuild: DecidingBuild | null
  /**
   * Why the session failed or was aborted.
   */
  lastError: string | null
  /**
   * Set when `lastError` is this plugin's own conclusion.
   */
  stopCause: StopCause | null
  /**
   * In a run that completed: the last permission that was refused in the last round, if no build followed.
   */
  refusal?: Refusal | null
  /**
   * The spent quota that the run waits for, or at which it ended.
   */
  quota: QuotaHit | null
  /**
   * Set when a limit stopped the last round. It is left out otherwise.
   */
  stopped?: LimitStop | null
  /**
   * Calls that a working session keeps making, with the same results.
   */
  loop: Loop | null
  /**
   * The steps' usage, by model and by the host's rates.
   */
  spend: Spend[] | null
  billed: Amount
  listCost: Amount
  /**
   * Why the run may have spent more than its totals say.
   */
  gaps: Gap[]
  /**
   * A hash of the rules and prices behind this digest. A reader with others works the digest out again.
   */
  basis: string
  /**
   * How full the root's context is. Null before its first step, and right after a compaction.
   */
  context: ContextUse | null
  /**
   * The newest of `why`'s findings in the tree's last 100 steps.
   */
  latestFinding: LatestFinding | null
}
export interface LastBuild {
  tool: string
  result: BuildResult
}
export interface DecidingBuild {
  tool: string
  result: BuildResult
  /**
   * How many of this tool's last builds failed. It is 0 where builds without a verdict followed the failure.
   */
  failedInARow: number
  firstError: BuildError | null
  /**
   * For a pass, how many source files were edited after it.
   */
  filesEditedSince: number
  /**
   * For a failure: it was one of tests, and its tool has since passed without them. It is left out when false.
   */
  testsNotRerun?: boolean
}
export interface BuildError {
  /**
   * Such as "10505001", "TS2322" or "E0308". Many errors have none.
   */
  code: string | null
  /**
   * Its first line; empty where no text is kept.
   */
  message: string
  /**
   * The lint or warning that it breaks, such as "arkts-no-any-unknown".
   */
  rule: string | null
  /**
   * As the tool printed it.
   */
  file: string | null
  line: number | null
}
export interface Refusal {
  permission: string
  /**
   * The first command or path that it was asked for.
   */
  target: string | null
}
/**
 * A provider refused a session's requests because a quota was spent. Refusals in a row are one hit.
 */
export interface QuotaHit {
  sessionId: string
  provider: string | null
  /**
   * The first refusal.
   */
  at: number
  lastRefusedAt: number
  /**
   * Null unless the provider said when.
   */
  resetsAt: number | null
  /**
   * When the last request left, or the work ended. Null while the session waits.
   */
  waitedUntil: number | null
  /**
   * A later request was not refused for the quota.
   */
  isLifted: boolean
}
/**
 * The plugin refused a request, or interrupted work, for a limit.
 */
export interface LimitStop {
  /**
   * Null when the option could not be read.
   */
  limit: LimitName | null
  reason: StopReason
  /**
   * In USD, tokens, milliseconds or times, as the limit counts.
   */
  max: number | null
  used: number | null
  /**
   * The model that has no price.
   */
  model: string | null
  at: number
}
export interface Loop {
  /**
   * The calls of one turn of it.
   */
  calls: LoopCall[]
  times: number
}
export interface LoopCall {
  tool: string
  /**
   * Its command or file.
   */
  target: string | null
}
/**
 * The steps that one model took at one set of rates.
 */
export interface Spend {
  model: string | null
  /**
   * The host's rates at the time.
   */
  rates: Rates | null
  steps: number
  tokens: Tokens | null
  cost: number | null
  cacheWrite1h: number
  smallestPrompt: number
  largestPrompt: number
}
/**
 * USD per million tokens.
 */
export interface Rates {
  input: number
  output: number
  cacheRead: number | null
  cacheWrite: number | null
  /**
   * Lowest first. The last one that a prompt exceeds prices the whole request.
   */
  tiers: RateTier[]
}
export interface RateTier {
  /**
   * In prompt tokens.
   */
  above: number
  input: number
  output: number
  cacheRead: number | null
  cacheWrite: number | null
}
/**
 * An amount of money, and how far it can be trusted.
 */
export interface Amount {
  /**
   * Null when it is unknown.
   */
  usd: number | null
  /**
   * Some of it was worked out from rates rather than billed.
   */
  isEstimate: boolean
  /**
   * Some of it has no price, so the whole is more.
   */
  isPartial: boolean
  unpricedSteps: number
  /**
   * The run has `gaps`, so the whole may be more.
   */
  hasGap: boolean
}
export interface Gap {
  kind: GapKind
  /**
   * How many steps, subagents, events or breaks it is about.
   */
  count: number
}
export interface ContextUse {
  /**
   * The last step's prompt and output.
   */
  tokens: number
  limit: number | null
}
export interface LatestFinding {
  /**
   * As in `why --json`.
   */
  kind: string
  cause: string | null
  /**
   * The start of its last step.
   */
  at: number
  tokens: number
  listCost: number | null
  isEstimate: boolean
  /**
   * It cost at least this much: some of it has no price, or may lie before those steps.
   */
  isPartial: boolean
}
export interface WaitBreakdown {
  total: TotalWaits
  /**
   * One entry per round, adding up to its `duration`.
   */
  rounds: Waits[]
}
export interface TotalWaits {
  permissionMs: number
  questionMs: number
  retryMs: number
  subagentMs: number
  toolMs: number
  generationMs: number
  modelWaitMs: number
  hostMs: number
  idleMs: number
}
export interface Waits {
  permissionMs: number
  questionMs: number
  retryMs: number
  subagentMs: number
  toolMs: number
  generationMs: number
  modelWaitMs: number
  hostMs: number
}
/**
 * One prompt of a person, until the work it caused ends. Usage and counts include its subagents.
 */
export interface Round {
  id: string
  /**
   * From 1.
   */
  index: number
  userMessage: string
  agent: string | null
  model: string | null
  startTime: number
  endTime: number
  /**
   * Only the time in which something in the tree worked.
   */
  duration: number
  /**
   * The wait before the host took the prompt up.
   */
  queuedMs: number
  firstTokenLatency: number | null
  /**
   * The first round after a restart.
   */
  resumed: boolean
  tokens: Tokens | null
  cost: number | null
  steps: number
  toolCalls: number
  cacheHitRatio: number | null
  status: Status
  reverted: boolean
  /**
   * Of the whole prompt, also when text is not kept.
   */
  promptDigest: string | null
  promptBytes: number | null
}
/**
 * One model request with the tools it called; retries are merged.
 */
export interface Step {
  id: string
  /**
   * The `index` of its round.
   */
  round: number | null
  kind: StepKind
  agent: string | null
  model: string | null
  startTime: number
  duration: number
  /**
   * From the last request to the first output.
   */
  firstTokenLatency: number | null
  /**
   * Null for an import, since no transcript records them.
   */
  retries: number | null
  /**
   * One entry per request sent.
   */
  attempts: Attempt[]
  tokens: Tokens | null
  cost: number | null
  /**
   * The host's reason; "" when aborted, "error" when failed, null while running.
   */
  finish: string | null
  status: Status
  reverted: boolean
  text: string
  reasoning: string
  tools: ToolCall[]
  /**
   * Null unless a plugin saw the request.
   */
  request: Request | null
  /**
   * The part of `tokens.cacheWrite` that was written for an hour, at its higher rate.
   */
  cacheWrite1h: number | null
  /**
   * Why the first retries were needed, in order; each is empty where no text is kept.
   */
  retryReasons: string[]
  /**
   * Null unless the agent names a speed tier apart from the model.
   */
  speed: Speed | null
  /**
   * Null unless the provider said why it missed its cache.
   */
  cacheMiss: ChangedPart | null
}
export interface Attempt {
  /**
   * When the request left; during a back-off, when it is due.
   */
  sentAt: number
  firstOutputAt: number | null
  lastOutputAt: number | null
  /**
   * Set when a retry followed.
   */
  failedAt: number | null
}
export interface ToolCall {
  callId: string
  tool: string
  status: ToolStatus
  startTime: number
  duration: number
  /**
   * The part of `duration` spent on a permission or question.
   */
  waitMs: number
  /**
   * Strings above 2 KiB keep their head and tail.
   */
  input: unknown
  outputPreview: string
  outputBytes: number
  exitCode: number | null
  error: string | null
  subagentId: string | null
  /**
   * Of the whole input, as compact JSON with sorted keys.
   */
  inputDigest: string | null
  inputBytes: number | null
  /**
   * Of the whole output, or of the whole error.
   */
  resultDigest: string | null
  resultBytes: number | null
  /**
   * When the host cleared the result from the context.
   */
  prunedAt: number | null
  /**
   * A person or a rule did not allow it. It is left out when false.
   */
  refused?: boolean
}
/**
 * One step's request.
 */
export interface Request {
  /**
   * A place in `requests.setups`.
   */
  setup: number
  /**
   * How many messages it held, as the host counts them.
   */
  messages: number | null
  /**
   * Their length in characters.
   */
  length: number | null
  /**
   * Set when the messages of the session's previous request were not the start of this one's.
   */
  rewrite: Rewrite | null
}
/**
 * Lengths are in characters.
 */
export interface Rewrite {
  kind: RewriteKind
  /**
   * The messages before the first one that changed.
   */
  keptMessages: number
  keptLength: number
  /**
   * By how much the earlier messages shrank; 0 when they did not.
   */
  removedLength: number
}
/**
 * Usage and tools are the subagent's own; `treeUsage` and `treeTools` add its descendants.
 */
export interface Subagent {
  sessionId: string
  parentId: string
  agent: string | null
  model: string | null
  title: string | null
  status: Status
  duration: number
  tokens: Tokens | null
  cost: number | null
  tools: {
    [k: string]: ToolStats
  }
  treeUsage: Usage
  treeTools: {
    [k: string]: ToolStats
  }
  steps: Step[]
}
export interface Permission {
  id: string
  sessionId: string
  type: string
  targets: string[]
  tool: string | null
  callId: string | null
  decision: Decision
  askedAt: number
  waitMs: number
}
export interface Question {
  id: string
  sessionId: string
  questions: string[]
  outcome: QuestionOutcome
  askedAt: number
  waitMs: number
}
export interface Droid2HmosCall {
  sessionId: string
  callId: string
  at: number
  duration: number
  status: string | null
  retry: Droid2HmosRetry | null
  summary: string | null
  evidence: string[]
}
export interface Droid2HmosRetry {
  kind: string | null
}
/**
 * One entry per cause.
 */
export interface Failure {
  kind: FailureKind
  sessionId: string
  stepId: string | null
  tool: string | null
  at: number
  message: string
  /**
   * Null when `message` is the host's or a tool's own.
   */
  cause: StopCause | null
}
export interface Build {
  /**
   * "hvigor", "cargo" and so on.
   */
  tool: string
  command: string
  sessionId: string
  callId: string
  at: number
  result: BuildResult
  durationMs: number | null
  errorCount: number | null
  errorCodes: {
    [k: string]: number
  }
  warningCount: number | null
  moduleMs: {
    [k: string]: number
  }
  /**
   * The first errors of a failed build, in the order printed. They are text: where none is kept, only their
   * codes and rules are.
   */
  errors: BuildError[]
  /**
   * The other tools that passed in the same call. It is left out when there are none.
   */
  alsoPassed?: string[]
  /**
   * Tests ran, and some did not pass. It is left out when false.
   */
  testsFailed?: boolean
  /**
   * The tools that printed that their tests passed. It is left out when there are none.
   */
  testsPassed?: string[]
}
/**
 * Per build tool: from a first failure to the next build that did not fail.
 */
export interface FixCycle {
  tool: string
  startTime: number
  duration: number
  failedBuilds: number
  resolved: boolean
  errorCodes: {
    [k: string]: number
  }
  tokens: Tokens | null
  cost: number | null
}
/**
 * Physical lines of code on disk.
 */
export interface CodeStats {
  etsLines: number
  tsLines: number
  jsLines: number
  cLines: number
  cppLines: number
  /**
   * The sum of those five.
   */
  businessCodeLines: number
  android: AndroidLines
  roots: CodeRoot[]
  scannedAt: number | null
  /**
   * False before a scan ends, or past its cap.
   */
  complete: boolean
  hvigor: HvigorSummary
}
export interface AndroidLines {
  kotlinLines: number
  javaLines: number
  xmlLines: number
}
export interface CodeRoot {
  path: string
  kind: RootKind
  lines: number
}
export interface HvigorSummary {
  builds: number
  succeeded: number
  failed: number
  durationMs: number
  errorCount: number
  errorCodes: {
    [k: string]: number
  }
  warningCount: number
  moduleMs: {
    [k: string]: number
  }
  fixCycles: number
}
/**
 * The root's latest to-do list.
 */
export interface Planning {
  writes: number
  total: number
  completed: number
  inProgress: number
  pending: number
  cancelled: number
  completionRatio: number | null
  todos: Todo[]
}
export interface Todo {
  content: string
  status: string
}
/**
 * Another agent's command line, started by a tool call. Not part of `totals`.
 */
export interface ExternalRun {
  runId: string
  provider: string
  callId: string
  /**
   * The other agent's session file.
   */
  sessionRef: string | null
  sessionStatus: Attribution
  tokens: Tokens | null
  cost: number | null
}
/**
 * What a harness noted about the process that it ran.
 */
export interface HarnessRun {
  exitCode: number | null
  events: HarnessEvent[]
}
export interface HarnessEvent {
  at: number
  actor: string | null
  stage: string | null
  status: string | null
  message: string
  durationMs: number | null
}
export interface Diagnostics {
  droppedEvents: number
  malformedEvents: number
  unknownEvents: {
    [k: string]: number
  }
  /**
   * Each of `notices` as an English sentence.
   */
  warnings: string[]
  notices: Notice[]
}
/**
 * What the tree's requests had in common, each distinct thing once. Numbers that point into a list are from 0.
 */
export interface Requests {
  setups: Setup[]
  systemPrompts: SystemPrompt[]
  /**
   * The lines that the system prompts are made of, each with its line break.
   */
  lines: string[]
  /**
   * Each a list of places in `tools`.
   */
  toolsets: number[][]
  tools: OfferedTool[]
}
/**
 * Everything in a request but its messages.
 */
export interface Setup {
  /**
   * As "provider/model".
   */
  model: string | null
  /**
   * The model's variant, else its reasoning effort.
   */
  variant: string | null
  /**
   * The host's rates at the time; null when it had none above 0.
   */
  rates: Rates | null
  /**
   * Set when the model itself is free and `rates` are those of the same model at this "provider/model".
   */
  ratesFrom: string | null
  /**
   * In tokens.
   */
  contextLimit: number | null
  /**
   * The most that a prompt may hold, where the host has a limit for that apart from the context's.
   */
  inputLimit?: number | null
  /**
   * The most that the model may write in one step.
   */
  outputLimit?: number | null
  /**
   * A place in `systemPrompts`.
   */
  systemPrompt: number | null
  /**
   * A place in `toolsets`.
   */
  toolset: number | null
}
export interface SystemPrompt {
  digest: string
  bytes: number
  /**
   * Its text, as stretches of `lines`: the first line and how many. Empty when text is not kept.
   */
  stretches: [number, number][]
}
export interface OfferedTool {
  name: string
  /**
   * Of its description and the schema of its input; null where the host tells only the name.
   */
  digest: string | null
  bytes: number | null
}
