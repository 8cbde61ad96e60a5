// The plugin's entry: opencode 1.x calls `server`, and 2.x `setup`.

import { server } from './opencode1.js'
import { setup } from './opencode2.js'

const plugin: {
  id: string
  server(input: unknown, options?: unknown): Promise<Record<string, unknown>>
  setup(context: unknown): Promise<(() => Promise<void>) | undefined>
} = { id: 'opencode-metrics-plugin-lite', server, setup }

export default plugin
