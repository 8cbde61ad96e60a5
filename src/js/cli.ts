#!/usr/bin/env node
// The `opencode-metrics` command. Rust does all of it, but for the connection of `attach`.

import { loadAddon } from './addon.js'

try {
  const addon = loadAddon('opencode-metrics-cli')
  const { exitCode, attachUrl, attachOptions } = addon.runCli(process.argv.slice(2), addon.path, () => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {})
  })
  process.exitCode = attachUrl
    ? await (await import('./attach.js')).attach(attachUrl, JSON.parse(attachOptions ?? '{}'))
    : exitCode
} catch (error) {
  process.stderr.write(`opencode-metrics: ${error instanceof Error ? error.message : String(error)}\n`)
  process.exitCode = 2
}
