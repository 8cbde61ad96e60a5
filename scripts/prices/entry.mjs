// What the sources of the price catalogue share: the form of an entry, and how names are compared.

/** @typedef {{ input: number, output: number, cacheRead?: number, cacheWrite?: number }} FlatRates */
/** @typedef {FlatRates & { tiers: (FlatRates & { above: number })[] }} Rates */
/** @typedef {{ factor: number, hours: number[][], from: number, weekdaysOnlyFrom: number }} Peak */
/**
 * @typedef {object} Entry
 * @property {string} name
 * @property {Rates} rates The earliest known.
 * @property {{ from: number, rates: Rates }[]} [changes]
 * @property {Peak} [peak]
 * @property {Record<string, number>} [speeds]
 * @property {number} [resellers]
 */

/** Those who sell their own models. Where several list one name, the first is its list price. */
export const MAKERS =
  'anthropic openai google deepseek zai moonshotai minimax xai mistral xiaomi stepfun meta alibaba zhipuai moonshotai-cn minimax-cn alibaba-cn'.split(
    ' ',
  )

/** @type {(id: string) => string} */
export const bare = (id) =>
  id
    .slice(id.lastIndexOf('/') + 1)
    .toLowerCase()
    .replace(/@.*/, '')
    .replaceAll('.', '-')

/** @type {(entry: Entry) => string} */
export const makerOf = ({ name }) => name.slice(0, name.indexOf('/'))

/** @type {(rate: number) => number} */
export const rounded = (rate) => Number(rate.toPrecision(6))
