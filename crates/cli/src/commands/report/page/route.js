// Everything that decides what is shown is kept in the address, so every view has a link that survives a reload.

/** @typedef {Record<string, string | number | null | undefined>} Changes */

/** The parts of the address that are kept when the reader goes to another view. */
const PREFERENCES = ['lang', 'theme']

/** @type {() => Record<string, string | undefined>} */
export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)))

/**
 * The address of this view with `changes`.
 * @type {(changes: Changes, from?: Changes) => string}
 */
export function here(changes, from = route()) {
  const kept = Object.entries({ ...from, ...changes }).filter(([, value]) => (value ?? '') !== '')
  return `#${new URLSearchParams(kept.map(([key, value]) => [key, String(value)]))}`
}

/**
 * The address of another view.
 * @type {(view: Changes) => string}
 */
export function elsewhere(view) {
  const current = route()
  return here(view, Object.fromEntries(PREFERENCES.map((key) => [key, current[key]])))
}

/**
 * Changes the view without adding to the browser's history.
 * @type {(changes: Changes) => void}
 */
export function adjust(changes) {
  history.replaceState(null, '', here(changes))
  redraw()
}

export const redraw = () => void dispatchEvent(new Event('redraw'))

/** @type {() => 'en' | 'zh'} */
export const language = () => ((route().lang ?? navigator.language).toLowerCase().startsWith('zh') ? 'zh' : 'en')
