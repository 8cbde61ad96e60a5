// Loads this machine's runs into the tables of `tables.sql`, through ClickHouse's HTTP interface.
// What follows the URL goes to `opencode-metrics export`, as in `node load.mjs https://clickhouse.example:8443 --since 3d`.
// The account is in CLICKHOUSE_USER and CLICKHOUSE_PASSWORD.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createReadStream, mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs'
import http from 'node:http'
import https from 'node:https'
import { constants, tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'

const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url))
/** A new run shows in the views once its session is loaded, so that comes last. */
const TABLES = ['steps', 'tools', 'errors', 'spend', 'sessions']
/** They make ClickHouse read every cell as it is written, and only an empty one as NULL. */
const SETTINGS = {
  date_time_input_format: 'best_effort',
  format_csv_allow_single_quotes: '0',
  format_csv_null_representation: '',
  input_format_csv_trim_whitespaces: '0',
  input_format_skip_unknown_fields: '1',
}
const SILENCE_MS = 600_000

/** @type {(server: URL, table: string, file: string) => Promise<void>} */
async function insert(server, table, file) {
  const url = new URL(server)
  const query = `INSERT INTO opencode_metrics.loaded_${table} FORMAT CSVWithNames`
  for (const [name, value] of Object.entries({ ...SETTINGS, query })) url.searchParams.set(name, value)
  const { CLICKHOUSE_USER: user, CLICKHOUSE_PASSWORD: password } = process.env
  const request = (url.protocol === 'https:' ? https : http).request(url, {
    method: 'POST',
    headers: { 'content-length': statSync(file).size },
    timeout: SILENCE_MS,
    agent: false,
    ...((user || password) && { auth: `${user || 'default'}:${password ?? ''}` }),
  })
  const rows = createReadStream(file)
  try {
    /** @type {http.IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      request.on('response', resolve).on('error', reject)
      request.on('timeout', () => reject(new Error('the server has been silent for ten minutes')))
      rows.on('error', reject).pipe(request)
    })
    // An insert that went well has nothing to say. A late failure can come with the status 200.
    const answer = (await text(response)).trim()
    if (response.statusCode !== 200 || answer) throw new Error(`HTTP ${response.statusCode}: ${answer}`)
  } finally {
    request.destroy()
    rows.destroy()
  }
}

const [address = '', ...options] = process.argv.slice(2)
if (!/^https?:\/\//.test(address) || !URL.canParse(address)) {
  console.error('usage: node load.mjs http://HOST:8123 [--since 3d] [other options of `opencode-metrics export`]')
  process.exit(2)
}

// A table goes through a file, so that an export that fails halfway sends nothing.
const folder = mkdtempSync(join(tmpdir(), 'opencode-metrics-'))
const file = join(folder, 'table.csv')
/** @type {import('node:child_process').ChildProcess | undefined} */
let exporter
process.on('exit', () => {
  exporter?.kill()
  rmSync(folder, { recursive: true, maxRetries: 5 })
})
for (const signal of /** @type {const} */ (['SIGHUP', 'SIGINT', 'SIGTERM']))
  process.on(signal, () => process.exit(128 + constants.signals[signal]))

for (const table of TABLES) {
  try {
    const words = ['export', '--all', '--changed', '--format', 'csv', '--table', table, '--output', file, ...options]
    exporter = spawn(process.execPath, [CLI, ...words], { stdio: ['ignore', 'ignore', 'inherit'] })
    const [status] = await once(exporter, 'exit')
    if (status !== 0) throw new Error('the export failed')
    await insert(new URL(address), table, file)
  } catch (error) {
    const { message, code } = /** @type {NodeJS.ErrnoException} */ (error)
    console.error(`cannot load ${table}: ${message || code}\nIt is safe to run the load again.`)
    process.exit(1)
  }
}
// The last table has a row for each run. A line break in a cell stands between quotes.
const rows =
  readFileSync(file, 'utf8')
    .replaceAll(/"[^"]*"/g, '')
    .trimEnd()
    .split('\n').length - 1
console.log(`Loaded ${rows} ${rows === 1 ? 'run' : 'runs'}.`)
