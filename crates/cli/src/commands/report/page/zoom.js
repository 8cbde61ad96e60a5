// Zooming and moving along a chart's axis.

import { word } from './format.js'
import { adjust, here, route } from './route.js'
import { html } from './vendor/lit-html.min.js'

/** @typedef {[from: number, to: number]} Range */

/** The part of an axis that is in view. The address keeps it under `key`. */
export class Zoom {
  /** @param {string} key @param {Range} whole @param {number} narrowest */
  constructor(key, whole, narrowest) {
    this.key = key
    this.whole = whole
    this.narrowest = narrowest
  }

  /** @returns {Range} */
  get range() {
    const [from, to] = (route()[this.key] ?? '').split('_').map(Number)
    return from < to ? this.#fit((from + to) / 2, to - from) : this.whole
  }

  /** @param {number} middle @param {number} width */
  show(middle, width) {
    adjust(this.#changes(middle, width))
  }

  /** Moves to `value` if that is out of view. It is called while the page is drawn, so it asks for no drawing. */
  reveal(/** @type {number} */ value) {
    const [from, to] = this.range
    if (value < from || value > to) history.replaceState(null, '', here(this.#changes(value, to - from)))
  }

  /** Zooming keeps `focus` in the middle. */
  buttons(/** @type {number | undefined} */ focus) {
    const [from, to] = this.range
    const [middle, width, isWhole] = [(from + to) / 2, to - from, !route()[this.key]]
    /** @type {(name: string, sign: string, label: string, isOff: boolean, ...view: [middle: number, width: number]) => unknown} */
    const button = (name, sign, label, isOff, ...view) =>
      html`<button name=${name} aria-label=${label} ?disabled=${isOff} @click=${() => this.show(...view)}>
        ${sign}
      </button>`
    return html`<span class="zoom">
      ${button('earlier', '‹', word('Earlier', '向前'), from <= this.whole[0], middle - width / 2, width)}
      ${button('later', '›', word('Later', '向后'), to >= this.whole[1], middle + width / 2, width)}
      ${button('in', '+', word('Zoom in', '放大'), width <= this.narrowest, focus ?? middle, width / 2)}
      ${button('out', '−', word('Zoom out', '缩小'), isWhole, middle, width * 2)}
      ${button('all', word('All', '全部'), word('Show all', '显示全部'), isWhole, middle, Infinity)}
    </span>`
  }

  /** @type {(middle: number, width: number) => Range} */
  #fit(middle, width) {
    const [first, last] = this.whole
    const fitting = Math.min(Math.max(width, this.narrowest), last - first)
    const from = Math.min(Math.max(middle - fitting / 2, first), last - fitting) || first
    return [from, from + fitting]
  }

  #changes(/** @type {number} */ middle, /** @type {number} */ width) {
    const range = this.#fit(middle, width).map((end) => Math.round(end * 10) / 10)
    return { [this.key]: width >= this.whole[1] - this.whole[0] ? null : range.join('_') }
  }
}
