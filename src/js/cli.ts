#!/usr/bin/env node
// The `opencode-metrics` command. Rust does all of it.

import { loadAddon } from './addon.js'

try {
  const addon = loadAddon('opencode-metrics-cli')
  process.exitCode = addon.runCli(process.argv.slice(2), addon.path, () => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {})
  })
} catch (error) {
  process.stderr.write(`opencode-metrics: ${error instanceof Error ? error.message : String(error)}\n`)
  process.exitCode = 2
}
