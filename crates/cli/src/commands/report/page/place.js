// Keeps the reader's place, on the screen and for the keyboard, while a step's panel opens, changes and closes.

/**
 * What the reader last used outside the panel.
 * @type {HTMLElement | undefined}
 */
let opener

const panel = () => document.getElementById('step')

for (const kind of ['click', 'keydown'])
  addEventListener(
    kind,
    ({ target }) => {
      if (target instanceof HTMLElement && target.closest('main')) opener = target.closest('a') ?? target
    },
    { capture: true },
  )

/** @type {(element: Element | null | undefined) => boolean} */
function isInSight(element) {
  const box = element?.getBoundingClientRect()
  return box !== undefined && box.bottom > 0 && box.top < innerHeight
}

/**
 * Calls `draw`, which shows another step of the same run, or none.
 * @type {(draw: () => void) => void}
 */
export function changeStep(draw) {
  const wasOpen = panel() !== null
  const anchor = [opener, ...document.querySelectorAll('tbody.chosen, main > *')].find(isInSight)
  const top = anchor?.getBoundingClientRect().top ?? 0
  const isListInSight = isInSight(document.getElementById('steps'))
  const isBrowsing = panel()?.contains(document.activeElement)
  draw()
  // The panel takes its width from the page, which then wraps differently.
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top)
  const open = panel()
  if (!open) return opener?.focus({ preventScroll: true })
  open.querySelector('.body')?.scrollTo(0, 0)
  if (isBrowsing && isListInSight) document.querySelector('#steps .chosen')?.scrollIntoView({ block: 'nearest' })
  const isTyping = wasOpen && document.activeElement instanceof HTMLInputElement
  if (!isTyping && !open.contains(document.activeElement)) open.focus({ preventScroll: true })
}
