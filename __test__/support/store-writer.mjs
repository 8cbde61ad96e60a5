// Runs on Bun. Each line of input is a list of changes to one database; see `store.mjs`.

import { Database } from 'bun:sqlite'

const database = new Database(process.argv[2])
database.run('PRAGMA synchronous = OFF')
const stored = (value) => (typeof value === 'object' && value !== null ? JSON.stringify(value) : value)

for await (const line of console) {
  for (const change of line ? JSON.parse(line) : []) {
    if (typeof change === 'string') {
      database.run(change)
      continue
    }
    const [table, row] = change
    const [columns, values] = [Object.keys(row), Object.values(row).map(stored)]
    database.query(`INSERT OR REPLACE INTO ${table} (${columns}) VALUES (${columns.map(() => '?')})`).run(...values)
  }
  console.log('done')
}
database.close()
