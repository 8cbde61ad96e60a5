// The plugins that are compared.

import { appendFileSync } from 'node:fs'
import { join } from 'node:path'

import { client } from './request.mjs'

/**
 * Each loads as opencode 1.x would load it, and gives its hooks.
 * @type {Record<string, (directory: string, options?: object) => Promise<Record<string, Function>>>}
 */
export const contenders = {
  empty: async () => ({ event: async () => {} }),
  logger: async (directory) => ({
    event: async ({ event }) => appendFileSync(join(directory, 'logger.jsonl'), `${JSON.stringify(event)}\n`),
  }),
  telemetry: async (directory) => {
    const { default: load } = await import('../__test__/hosts/node_modules/opencode-telemetry/src/index.ts')
    return load({ directory, worktree: directory, project: { id: 'bench' }, client: {} })
  },
  ours: async (directory, options) =>
    (await import('../dist/plugin.js')).default.server({ directory, client }, options),
}
