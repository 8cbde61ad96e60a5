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

/** @type {(take: (event: any, directory: string) => void) => (context: any) => void} */
const subscriber = (take) => (context) =>
  void (async () => {
    for await (const event of context.event.subscribe()) take(event, context.location.directory)
  })()

/**
 * The same for 2.x, on which opencode-telemetry does not run. Each may give its cleanup.
 * @type {Record<string, (context: any) => unknown>}
 */
export const setups = {
  empty: subscriber(() => {}),
  logger: subscriber((event, directory) =>
    appendFileSync(join(directory, 'logger.jsonl'), `${JSON.stringify(event)}\n`),
  ),
  ours: async (context) => (await import('../dist/plugin.js')).default.setup(context),
}
