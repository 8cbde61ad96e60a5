// Reads models.dev, which has most models, their speed tiers, and the names under which plans and resellers sell them.

import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { runInNewContext } from 'node:vm'
import { readJson, root } from '../shell.mjs'
import { bare, MAKERS, rounded } from './entry.mjs'

/** @typedef {{ input: number, output: number, cache_read?: number, cache_write?: number }} Cost */
/** @typedef {Cost & { tiers?: (Cost & { tier: { size: number } })[], context_over_200k?: Cost }} TieredCost */
/** @typedef {{ id: string, canonical_model_id?: string, last_updated: string, tool_call: boolean, status?: string, cost?: TieredCost, experimental?: { modes?: Record<string, { cost?: Cost }> } }} Model */
/** @typedef {Record<string, { models: Record<string, Model> }>} Providers */

/** How many resellers must agree on the price of a model that its maker no longer lists, or on another name for one. */
const QUORUM = 2

/**
 * @param {string} [file]
 * @returns {{ providers: Providers, source: string }}
 */
function read(file) {
  if (file) return { providers: JSON.parse(readFileSync(file, 'utf8')), source: 'models.dev' }
  const host = join('__test__', 'hosts', 'node_modules', `opencode-${process.platform}-${process.arch}`)
  const program = readFileSync(join(root, host, 'bin', 'opencode'))
  const inside = program.indexOf('canonical_model_id')
  const [start, end] = [program.lastIndexOf('typeof{', inside), program.indexOf('}>"u"', inside)]
  if (Math.min(inside, start, end) < 0) throw new Error('opencode keeps its models differently: name an api.json')
  const providers = runInNewContext(`(${program.toString('utf8', start + 'typeof'.length, end + 1)})`)
  return { providers, source: `models.dev in opencode ${readJson(host, 'package.json').version}` }
}

/** A cache rate of 0 means that there is none. @type {(cost: Cost) => import('./entry.mjs').FlatRates} */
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

/** Each tier multiplies all rates by one factor. @param {Model & { cost: Cost }} model */
function speeds({ cost, experimental }) {
  const factors = ['fast', 'ultrafast', 'flex'].flatMap((speed) => {
    const input = experimental?.modes?.[speed]?.cost?.input
    return input ? [[speed, rounded(input / cost.input)]] : []
  })
  return factors.length > 0 ? Object.fromEntries(factors) : undefined
}

/** @param {string} [file] A download of `api.json`. */
export function modelsDev(file) {
  const { providers, source } = read(file)
  const offers = Object.entries(providers)
    .flatMap(([provider, { models }]) => Object.values(models).map((model) => ({ ...model, provider })))
    .filter((offer) => offer.tool_call)
    .map((offer) => ({ ...offer, name: `${offer.provider}/${offer.id}` }))
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
  const paid = offers.flatMap(({ cost, ...offer }) => (cost && cost.input > 0 ? [{ ...offer, cost }] : []))

  /** @type {import('./entry.mjs').Entry[]} */
  const models = MAKERS.flatMap((maker) => paid.filter((offer) => offer.provider === maker)).map((offer) => ({
    name: offer.name,
    rates: rates(offer.cost),
    speeds: speeds(offer),
  }))
  // Elsewhere a price of 0 means a subscription. Names that end in "free" need no entry.
  const free = offers.filter(({ provider, cost }) => ['zai', 'opencode'].includes(provider) && cost?.input === 0)
  for (const { name } of free.filter(({ id }) => !id.endsWith('free')))
    models.push({ name, rates: { input: 0, output: 0, cacheRead: 0, tiers: [] } })
  /** @type {(id: string) => boolean} */
  const isListed = (id) => models.some((model) => bare(model.name) === bare(id))

  /** @type {[string, string][]} */
  const aliases = []
  for (const name of [...new Set(offers.flatMap((offer) => offer.canonical_model_id ?? []))].toSorted()) {
    if (![...MAKERS, 'nvidia'].includes(name.split('/')[0] ?? '')) continue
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
    const inPlans = offers.filter(
      (offer) => offer.canonical_model_id === name && !offer.cost?.input && !offer.id.endsWith('free'),
    )
    for (const alias of new Set([
      ...shared,
      ...inPlans.map((offer) => (offer.provider.includes('-plan') ? bare(offer.id) : offer.name)),
    ]))
      // Kimi's plan leaves the family out of its names, and the command puts it back.
      if (!isListed(alias) && !isListed(`kimi-${alias}`)) aliases.push([alias, name])
  }

  const date = offers.map((offer) => offer.last_updated).reduce((a, b) => (a > b ? a : b))
  // With no account, opencode starts on one of its own free models.
  const defaults = free.filter(({ provider, status }) => provider === 'opencode' && status !== 'deprecated')
  return { models, aliases, date, source: `${source} of ${date}`, defaults: defaults.map(({ name }) => name) }
}
