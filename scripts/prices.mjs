// Refreshes the price catalogue from the packages that `node scripts/setup.mjs --hosts --agents` installs, and notes
// their default models for the tests. A download of models.dev's `api.json` may be named in place of opencode's copy.

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { agentDefaults, piPrices } from './prices/agents.mjs'
import { bare, makerOf, MAKERS, rounded } from './prices/entry.mjs'
import { genaiPrices } from './prices/genai-prices.mjs'
import { modelsDev } from './prices/models-dev.mjs'
import { readJson, root } from './shell.mjs'

/** Alibaba bills a hit in its implicit cache at this share of input, which the lists often leave out. */
const ALIBABA_READ_SHARE = 0.2
/** No list has these yet. They are what Claude Code 2.1.358 bills for known counts from a local stand-in model. */
const UNLISTED = [
  {
    name: 'anthropic/claude-opus-5-6',
    rates: { input: 4, output: 20, cacheRead: 0.2, cacheWrite: 5, tiers: [] },
    speeds: { fast: 2 },
  },
  { name: 'anthropic/claude-sonnet-5-6', rates: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5, tiers: [] } },
]
/** Anthropic's first fast mode, which the lists no longer have. It was measured in the same way. */
const RETIRED_SPEEDS = { 'anthropic/claude-opus-4-6': { fast: 6 }, 'anthropic/claude-opus-4-7': { fast: 6 } }

const [base, genai, pi] = [modelsDev(process.argv[2]), genaiPrices(), piPrices()]
const { models, aliases } = base

for (const entry of genai.models) {
  const known = models.find((model) => makerOf(model) === makerOf(entry) && bare(model.name) === bare(entry.name))
  if (!known) models.push(entry)
  else if (known.resellers || entry.changes || entry.peak)
    Object.assign(known, entry, { name: known.name, resellers: undefined })
  else if (known.rates.input === entry.rates.input) known.rates.cacheRead ??= entry.rates.cacheRead
}
const names = new Set([...models.map(({ name }) => bare(name)), ...aliases.map(([alias]) => alias)])
models.push(...pi.models.filter(({ name }) => !names.has(bare(name)) && !names.has(`kimi-${bare(name)}`)))
models.push(...UNLISTED.filter(({ name }) => models.every((model) => model.name !== name)))

for (const model of models) {
  if (makerOf(model).startsWith('alibaba')) model.rates.cacheRead ??= rounded(model.rates.input * ALIBABA_READ_SHARE)
  model.speeds ??= Object.entries(RETIRED_SPEEDS).find(([name]) => name === model.name)?.[1]
}

/** The first entry with a name is that name's list price. @param {import('./prices/entry.mjs').Entry} model */
const rank = (model) =>
  model.resellers || !MAKERS.includes(makerOf(model)) ? MAKERS.length : MAKERS.indexOf(makerOf(model))
const ranked = models.toSorted((a, b) => rank(a) - rank(b) || (a.name < b.name ? -1 : 1))

const about = {
  source: [base, pi, genai].map(({ source }) => source).join(', '),
  date: base.date > pi.date ? base.date : pi.date,
  licence: 'MIT, by the contributors of models.dev, Mario Zechner and Pydantic Services Inc.',
}
/** @type {(items: unknown[]) => string} */
const lines = (items) => `[\n${items.map((item) => JSON.stringify(item)).join(',\n')}\n]`
writeFileSync(
  join(root, 'crates', 'core', 'src', 'price', 'catalogue', 'models.json'),
  `{\n"about":${JSON.stringify(about)},\n"models":${lines(ranked)},\n"aliases":${lines(aliases)}\n}\n`,
)
const pins = Object.assign(
  {},
  ...['hosts', 'agents'].map((folder) => readJson('__test__', folder, 'package.json').dependencies),
)
writeFileSync(
  join(root, '__test__', 'fixtures', 'default-models.json'),
  `${JSON.stringify({ pins, defaults: { opencode: base.defaults, ...agentDefaults() } }, null, 2)}\n`,
)
console.log(`${models.length} models and ${aliases.length} other names, as of ${about.date}`)
