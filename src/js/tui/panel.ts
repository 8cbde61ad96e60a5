// Draws the lines that the addon composes, with the host's own Solid and OpenTUI.

import type { Sidebar } from '../../../index.js'
import { loadAddon } from '../addon.js'
import { attempt, hostStart, type Loose } from '../guest.js'
import { follow, type Line, type Tone } from './follow.js'

/** Each of these reads the host's reactive state, so the panel follows its changes. */
export interface Host {
  rootOf(session: string): string
  directoryOf(session: string): string | undefined
  isBusy(session: string): boolean
  colours(): Record<Tone, unknown>
}

/** Under `node_modules`, a bare import would fail, or find a second Solid whose signals the host never hears. */
const importFromHost = (name: string): Promise<Loose> => import(`opentui:runtime-module:${encodeURIComponent(name)}`)

/** The panel as a component. Whatever Solid runs of it is guarded, since an error there would reach the host's screen. */
export async function loadPanel(host: Host): Promise<(session: () => string) => unknown> {
  const [solid, ui] = await Promise.all(['solid-js', '@opentui/solid'].map(importFromHost))
  const sidebars = new Map<string, Sidebar>()
  const guarded = (primitive: Loose, work: () => unknown): Loose => primitive(() => attempt(work))

  function sidebarIn(directory: string): Sidebar {
    const sidebar = sidebars.get(directory) ?? new (loadAddon('opencode-metrics-cli').Sidebar)(directory, hostStart())
    sidebars.set(directory, sidebar)
    return sidebar
  }

  function element(tag: string, properties: object, ...children: unknown[]): unknown {
    const node = ui.createElement(tag)
    for (const [name, value] of Object.entries(properties)) ui.setProp(node, name, value)
    for (const child of children) ui.insert(node, child, null)
    return node
  }

  function draw({ label, text, tone }: Line): unknown {
    const colours = host.colours()
    const content = element(tone === 'title' ? 'b' : 'span', { style: { fg: colours[tone] } }, text)
    return element('text', { fg: colours.muted }, ...(label ? [label] : []), content)
  }

  function panel(session: () => string): unknown {
    const [lines, setLines] = solid.createSignal([], {
      equals: (old: Line[], fresh: Line[]) => JSON.stringify(old) === JSON.stringify(fresh),
    })
    const root = guarded(solid.createMemo, () => host.rootOf(session()))
    const directory = guarded(solid.createMemo, () => host.directoryOf(root()))
    const isBusy = guarded(solid.createMemo, () => host.isBusy(root()))
    guarded(solid.createEffect, () => (root(), setLines([])))
    guarded(solid.createEffect, () => {
      const [id, sidebar] = [root(), directory() && sidebarIn(directory())]
      if (sidebar?.enabled) solid.onCleanup(follow(() => sidebar.read(id), isBusy(), setLines))
    })
    const rows = guarded(solid.createMemo, () => lines().map(draw))
    const box = element('box', {}, rows)
    // An empty box would still take a gap in the sidebar.
    guarded(solid.createEffect, () => ui.setProp(box, 'visible', rows()?.length > 0))
    return box
  }

  return (session) => attempt(() => solid.untrack(() => panel(session))) ?? null
}
