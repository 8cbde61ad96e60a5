// Words and figures as people read them. Only a step's figures are formatted here, in the style of `view/units.rs`.

import { overview } from './data.js'
import { language } from './route.js'

/** @typedef {number | null | undefined} Figure */

export const UNKNOWN = '-'

/** @type {<T>(english: T, chinese: T) => T} */
export const word = (english, chinese) => (language() === 'zh' ? chinese : english)

/** @type {(format: (value: number) => string) => (value: Figure) => string} */
const known = (format) => (value) => (typeof value === 'number' ? format(value) : UNKNOWN)
const twoDigits = (/** @type {number} */ value) => String(value).padStart(2, '0')
const [WHOLE, BRIEF] = [
  new Intl.NumberFormat('en'),
  new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 }),
]

export const count = known((value) => WHOLE.format(value))
export const briefCount = known((value) => BRIEF.format(value).replace('K', 'k').replace('B', 'G'))
export const bytes = known((value) => (value < 1000 ? `${value} B` : briefCount(value).replace(/[a-z]$/i, ' $&B')))

/** @type {(number: number, english: string, chinese: string) => string} */
export const counted = (number, english, chinese) =>
  `${count(number)} ${word(english + (number === 1 ? '' : 's'), chinese)}`

/** It rounds down, so that no unit overflows. */
export const duration = known((millis) => {
  const [seconds, minutes] = [Math.floor(millis / 1000), Math.floor(millis / 60_000)]
  if (seconds < 1) return `${Math.max(0, Math.floor(millis))}ms`
  if (minutes < 1) return `${seconds}.${Math.floor((millis % 1000) / 100)}s`
  if (minutes < 60) return `${minutes}m${twoDigits(seconds % 60)}s`
  return `${Math.floor(minutes / 60)}h${twoDigits(minutes % 60)}m`
})

/** @type {(millionths: Figure) => string} */
export const money = known((millionths) => {
  const { currencySign, perUsd } = overview()
  const amount = (millionths * perUsd) / 1e6
  if (amount > 0 && amount < 0.01) return word(`under ${currencySign}0.01`, `不足 ${currencySign}0.01`)
  return currencySign + amount.toFixed(2)
})

/** @type {(millionths: number) => string} */
export const moneyOnAxis = (millionths) =>
  overview().currencySign + Number(((millionths * overview().perUsd) / 1e6).toFixed(6))

/**
 * As in "2026-03-01 22:05:09", in the time zone in which the page was written.
 * @type {(at: number, utcOffset: number) => string}
 */
export const clock = (at, utcOffset) => new Date(at + utcOffset).toJSON()?.slice(0, 19).replace('T', ' ') ?? UNKNOWN

/** @type {(run: { job: string | null, title: string | null, id: string }) => string} */
export const runName = (run) => run.job ?? run.title ?? run.id
