// The sidebar's entry: the TUI of opencode 1.x calls `tui`, and that of 2.x `setup`.

import { loadPanel } from './tui/panel.js'
import type { Loose } from './guest.js'

/** Right under the host's own "Context", whose order is 100. */
const ORDER = 110

async function tui(api: Loose): Promise<void> {
  const sessions = api.state.session
  const rootOf = (id: string): string => (sessions.get(id)?.parentID ? rootOf(sessions.get(id).parentID) : id)
  const panel = await loadPanel({
    rootOf,
    directoryOf: () => api.state.path.directory,
    isBusy: (id) => (sessions.status(id)?.type ?? 'idle') !== 'idle',
    colours() {
      const { text, textMuted, success, warning, error } = api.theme.current
      return { title: text, plain: text, muted: textMuted, good: success, warning, bad: error }
    },
  })
  const slots = { sidebar_content: (_: Loose, input: Loose) => panel(() => input.session_id) }
  api.slots.register({ order: ORDER, slots })
}

async function setup(context: Loose): Promise<() => void> {
  const sessions = context.data.session
  const panel = await loadPanel({
    rootOf: (id) => sessions.root(id),
    directoryOf: (id) => sessions.get(id)?.location?.directory,
    isBusy: (id) => [id, ...sessions.family(id)].some((member) => sessions.status(member) === 'running'),
    colours() {
      const { base, muted, feedback } = context.theme.text
      const { success, warning, error } = feedback
      return { title: base, plain: base, muted, good: success.base, warning: warning.base, bad: error.base }
    },
  })
  return context.ui.slot({ append: 'sidebar.content', render: (input: Loose) => panel(() => input.sessionID) })
}

/** A host that lacks something which the panel needs gets no panel, and no error. */
const plugin: {
  id: string
  tui(api: unknown): Promise<void>
  setup(context: unknown): Promise<(() => void) | undefined>
} = {
  id: 'opencode-metrics-plugin-lite',
  tui: (api) => tui(api).catch(() => undefined),
  setup: (context) => setup(context).catch(() => undefined),
}

export default plugin
