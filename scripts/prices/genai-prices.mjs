// Reads genai-prices, which knows when prices changed, the peak hours, and models that their makers have retired.

import { createRequire } from 'node:module'
import { join } from 'node:path'
import { readJson, root } from '../shell.mjs'
import { PACKAGES } from './agents.mjs'
import { rounded } from './entry.mjs'

/** @typedef {Record<string, number | { base: number, tiers: { start: number, price: number }[] } | undefined>} Prices */
/** @typedef {{ prices: Prices, constraint?: { start_date?: string, start_time?: string, end_time?: string } }} Period */
/** @typedef {{ id: string, prices: Prices | Period[] }} Model */

const FOLDER = join(PACKAGES, '@pydantic', 'genai-prices')
/** Its name for each maker, ours, and the maker's own models. The rest are others' models, or at resellers' prices. */
const OWN_MODELS = /** @type {const} */ ([
  ['anthropic', 'anthropic', /^claude-(3|[a-z]+-\d)/],
  ['openai', 'openai', /^(gpt-[4-9]|o\d|codex)/],
  ['google', 'google', /^gemini-[2-9]/],
  ['deepseek', 'deepseek', /^deepseek-(?!v3|r1)/],
  ['zai', 'zai', /^GLM/],
  ['moonshotai', 'moonshotai', /^kimi/],
  ['minimax', 'minimax', /^MiniMax/],
  ['x-ai', 'xai', /^grok-[3-9]/],
  ['mistral', 'mistral', /^(devstral-\d|mistral-medium-latest)/],
])
const NOT_FOR_AGENTS = /audio|image|tts|realtime|transcribe|search|vision|live|[:*]|\.ft/
/** Its data can't say these two things of DeepSeek's peak hours, so its comments do. */
const PEAK_DATES = { from: Date.parse('2026-08-17'), weekdaysOnlyFrom: Date.parse('2026-08-23') }

/** @type {(prices: Prices) => import('./entry.mjs').Rates} */
function rates(prices) {
  /** @type {(name: string, above: number) => number | undefined} */
  const rate = (name, above) => {
    const price = prices[`${name}_mtok`]
    return typeof price === 'object'
      ? (price.tiers.findLast(({ start }) => start <= above)?.price ?? price.base)
      : price
  }
  /** @param {number} above */
  const flat = (above) => ({
    input: rate('input', above) ?? 0,
    output: rate('output', above) ?? 0,
    cacheRead: rate('cache_read', above),
    cacheWrite: rate('cache_write', above),
  })
  const starts = typeof prices.input_mtok === 'object' ? prices.input_mtok.tiers.map(({ start }) => start) : []
  return { ...flat(0), tiers: starts.map((above) => ({ above, ...flat(above) })) }
}

/** @type {(name: string, model: Model) => import('./entry.mjs').Entry} */
function entry(name, { prices }) {
  /** @type {Period[]} */
  const periods = Array.isArray(prices) ? prices : [{ prices }]
  const first = rates(periods[0]?.prices ?? {})
  // A change may be about something else than tokens.
  const changes = periods
    .flatMap(({ prices: later, constraint }) =>
      constraint?.start_date ? [{ from: Date.parse(constraint.start_date), rates: rates(later) }] : [],
    )
    .filter((change, index, all) => JSON.stringify(change.rates) !== JSON.stringify(all[index - 1]?.rates ?? first))
  const dated = { name, rates: first, changes: changes.length > 0 ? changes : undefined }
  const windows = periods.filter(({ constraint }) => constraint?.start_time)
  if (!windows[0]) return dated
  const atPeak = rates(windows[0].prices)
  const times = windows.map(({ constraint }) => [constraint?.start_time ?? '', constraint?.end_time ?? ''])
  // The retired V3 models had a discount at night instead, between half hours. They keep their daytime rates.
  if (times.flat().some((time) => !time.endsWith(':00:00Z'))) return { name, rates: atPeak }
  const factor = rounded(atPeak.input / (changes.at(-1)?.rates ?? first).input)
  return { ...dated, peak: { factor, hours: times.map((pair) => pair.map((time) => parseInt(time))), ...PEAK_DATES } }
}

export function genaiPrices() {
  const { findProvider } = createRequire(import.meta.url)(join(root, FOLDER, 'dist', 'index.cjs'))
  const models = OWN_MODELS.flatMap(([providerId, maker, own]) => {
    /** @type {Model[]} */
    const listed = findProvider({ providerId }).models
    return listed
      .filter(({ id }) => own.test(id) && !NOT_FOR_AGENTS.test(id))
      .map((model) => entry(`${maker}/${model.id}`, model))
  })
  const source = `genai-prices ${readJson(FOLDER, 'package.json').version}`
  return { models: models.filter((model) => model.rates.output > 0), source }
}
