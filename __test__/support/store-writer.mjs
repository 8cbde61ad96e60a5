// Runs on Bun, or on Node 22. Each line of input is a list of changes to one database; see `store.mjs`.

import { createInterface } from 'node:readline'

const sqlite = await import(process.versions.bun ? 'bun:sqlite' : 'node:sqlite')
const database = new (sqlite.Database ?? sqlite.DatabaseSync)(process.argv[2])
database.exec('PRAGMA synchronous = OFF')
// A statement from Bun's `prepare` would keep the database from closing.
const prepare = (sql) => database.query?.(sql) ?? database.prepare(sql)
const stored = (value) => (typeof value === 'object' && value !== null ? JSON.stringify(value) : value)

for await (const line of createInterface({ input: process.stdin })) {
  for (const change of line ? JSON.parse(line) : []) {
    if (typeof change === 'string') {
      database.exec(change)
      continue
    }
    const [table, row] = change
    const [columns, values] = [Object.keys(row), Object.values(row).map(stored)]
    prepare(`INSERT OR REPLACE INTO ${table} (${columns}) VALUES (${columns.map(() => '?')})`).run(...values)
  }
  console.log('done')
}
database.close()
