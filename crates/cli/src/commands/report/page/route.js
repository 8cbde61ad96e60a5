// Everything that decides what is shown is kept in the address, so every view has a link that survives a reload.

/** @typedef {Record<string, string | number | null | undefined>} Changes */

/** The parts of the address that are kept when the reader goes to another view. */
const PREFERENCES = ['lang', 'theme', 'sort']
/** Marks an entry of the browser's history that has been shown. */
const VISITED = 'visited'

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
  history.replaceState(VISITED, '', here(changes))
  redraw()
}

/**
 * Back and Forward lead to addresses from before the reader chose a language or theme, so those are carried along.
 * @type {(event: HashChangeEvent) => void}
 */
export function arrive({ oldURL }) {
  const { lang, theme } = Object.fromEntries(new URLSearchParams(new URL(oldURL).hash.slice(1)))
  adjust(history.state === VISITED ? { lang, theme } : {})
}

export const redraw = () => void dispatchEvent(new Event('redraw'))

history.replaceState(VISITED, '')

/** The language that `--lang` named, if any. */
const asked = document.documentElement.dataset.lang || undefined

/** @type {() => 'en' | 'zh'} */
export const language = () =>
  (route().lang ?? asked ?? navigator.language).toLowerCase().startsWith('zh') ? 'zh' : 'en'
