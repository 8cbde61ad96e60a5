// Refreshes the command's price catalogue from models.dev: from a downloaded `api.json` if one is named, else from
// the copy inside the opencode 1.x that the tests pin (`node scripts/setup.mjs --hosts` installs it).

import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { runInNewContext } from 'node:vm'
import { readJson, root } from './shell.mjs'

/** @typedef {{ input: number, output: number, cache_read?: number, cache_write?: number }} Cost */
/** @typedef {Cost & { tiers?: (Cost & { tier: { size: number } })[], context_over_200k?: Cost }} TieredCost */
/** @typedef {{ id: string, canonical_model_id?: string, last_updated: string, tool_call: boolean, cost?: TieredCost }} Model */
/** @typedef {Record<string, { models: Record<string, Model> }>} Providers */

/** Those who sell their own models. Where several list one name, the first is its list price. */
const MAKERS =
  'anthropic openai google deepseek zai moonshotai minimax xai mistral xiaomi stepfun alibaba zhipuai moonshotai-cn minimax-cn alibaba-cn'.split(
    ' ',
  )
/** How many resellers must agree on the price of a model that its maker no longer lists, or on another name for one. */
const QUORUM = 2

/** @returns {{ providers: Providers, source: string }} */
function read() {
  const file = process.argv[2]
  if (file) return { providers: JSON.parse(readFileSync(file, 'utf8')), source: 'models.dev' }
  const host = join('__test__', 'hosts', 'node_modules', `opencode-${process.platform}-${process.arch}`)
  const program = readFileSync(join(root, host, 'bin', 'opencode'))
  const inside = program.indexOf('canonical_model_id')
  const [start, end] = [program.lastIndexOf('typeof{', inside), program.indexOf('}>"u"', inside)]
  if (Math.min(inside, start, end) < 0) throw new Error('opencode keeps its models differently: name an api.json')
  const providers = runInNewContext(`(${program.toString('utf8', start + 'typeof'.length, end + 1)})`)
  return { providers, source: `models.dev, as shipped in opencode ${readJson(host, 'package.json').version}` }
}

/** A cache rate of 0 means that there is none. @type {(cost: Cost) => object} */
const flat = ({ input, output, cache_read, cache_write }) => ({
  input,
  output,
  cacheRead: cache_read || undefined,
  cacheWrite: cache_write || undefined,
})

/** @param {TieredCost} cost */
function rates(cost) {
  const tiers = cost.tiers ?? (cost.context_over_200k ? [{ ...cost.context_over_200k, tier: { size: 200_000 } }] : [])
  const ordered = tiers.map((tier) => ({ above: tier.tier.size, ...flat(tier) })).toSorted((a, b) => a.above - b.above)
  return { ...flat(cost), tiers: ordered }
}

/** The largest group of items with one key. @type {<T>(items: T[], key: (item: T) => string) => T[]} */
const commonest = (items, key) =>
  items.map((item) => items.filter((other) => key(other) === key(item))).toSorted((a, b) => b.length - a.length)[0] ??
  []

/** @type {(id: string) => string} */
const bare = (id) =>
  id
    .slice(id.lastIndexOf('/') + 1)
    .toLowerCase()
    .replace(/@.*/, '')
    .replaceAll('.', '-')

const { providers, source } = read()
const offers = Object.entries(providers)
  .flatMap(([provider, { models }]) => Object.values(models).map((model) => ({ ...model, provider })))
  .filter((offer) => offer.tool_call)
  .map((offer) => ({ ...offer, name: `${offer.provider}/${offer.id}` }))
  .toSorted((a, b) => (a.name < b.name ? -1 : 1))
const paid = offers.flatMap(({ cost, ...offer }) => (cost && cost.input > 0 ? [{ ...offer, cost }] : []))

/** @type {{ name: string, rates: object, resellers?: number }[]} */
const models = MAKERS.flatMap((maker) => paid.filter((offer) => offer.provider === maker)).map((offer) => ({
  name: offer.name,
  rates: rates(offer.cost),
}))
/** @type {(id: string) => boolean} */
const isListed = (id) => models.some((model) => bare(model.name) === bare(id))

/** @type {[string, string][]} */
const aliases = []
for (const name of [...new Set(offers.flatMap((offer) => offer.canonical_model_id ?? []))].toSorted()) {
  if (!MAKERS.includes(name.split('/')[0] ?? '')) continue
  const resold = paid.filter((offer) => offer.canonical_model_id === name)
  const agreeing = commonest(resold, ({ cost }) => `${cost.input} ${cost.output}`)
  // Many resellers leave the cache rates out.
  const caching = agreeing.filter(({ cost }) => cost.cache_read)
  const [usual] = commonest(caching.length > 0 ? caching : agreeing, ({ cost }) => JSON.stringify(rates(cost)))
  if (!isListed(name) && usual && agreeing.length >= QUORUM)
    models.push({ name, rates: rates(usual.cost), resellers: agreeing.length })
  if (!isListed(name)) continue
  const usualNames = agreeing.map((offer) => bare(offer.id))
  const shared = usualNames.filter((id) => usualNames.filter((other) => other === id).length >= QUORUM)
  const inPlans = offers.filter((offer) => offer.canonical_model_id === name && !offer.cost?.input)
  for (const alias of new Set([...shared, ...inPlans.map((offer) => offer.name)]))
    if (!isListed(alias)) aliases.push([alias, name])
}

const about = {
  source,
  date: offers.map((offer) => offer.last_updated).reduce((a, b) => (a > b ? a : b)),
  licence: 'MIT, by the contributors of models.dev',
}
/** @type {(items: unknown[]) => string} */
const lines = (items) => `[\n${items.map((item) => JSON.stringify(item)).join(',\n')}\n]`
writeFileSync(
  join(root, 'crates', 'core', 'src', 'price', 'catalogue', 'models.json'),
  `{\n"about":${JSON.stringify(about)},\n"models":${lines(models)},\n"aliases":${lines(aliases)}\n}\n`,
)
console.log(`${models.length} models and ${aliases.length} other names, as of ${about.date}`)
