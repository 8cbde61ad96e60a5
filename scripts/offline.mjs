// Runs a script that starts opencode with no network but loopback, where the system allows that.

import { runOffline } from './shell.mjs'

process.exitCode = runOffline(process.argv.slice(2))
