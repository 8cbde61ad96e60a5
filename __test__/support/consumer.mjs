// Checks an installation of the package from outside the checkout.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'

import { homeAt } from './command.mjs'
import { Session } from './events.mjs'
import { readText, root, writeFiles } from './files.mjs'

export const NAME = 'opencode-metrics-plugin-lite'

export async function assertInstalled(consumer) {
  const run = async (program, ...words) =>
    (await promisify(execFile)(program, words, { cwd: consumer, env: homeAt(consumer) })).stdout
  writeFiles(consumer, {
    'smoke.mts': readText(root, 'example/smoke.mts'),
    'host.mts': `
      import plugin from '${NAME}'
      const hooks = (await plugin.server({ directory: process.cwd() })) as Record<'event' | 'dispose', (input?: object) => Promise<void>>
      for (const event of ${JSON.stringify(new Session('installed').round('Hi'))}) await hooks.event({ event })
      await hooks.dispose()`,
  })
  const types = ['--types', 'node', '--typeRoots', join(root, 'node_modules/@types')]
  await run(
    join(root, 'node_modules/.bin/tsc'),
    '--strict',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    ...types,
    'smoke.mts',
    'host.mts',
  )
  assert.match(await run(process.execPath, 'smoke.mjs'), /^ok on/)
  await run(process.execPath, 'host.mjs')
  assert.equal(
    JSON.parse(await run(join(consumer, 'node_modules/.bin/opencode-metrics'), 'show', 'installed', '--json')).tokens
      .total,
    135,
  )
}
