// Measures everything in one run and prints a table. `npm run bench -- host cli` picks parts.
// It reads /proc, so it runs on Linux.

import { cpus } from 'node:os'

/** Each is a file in `parts/` that exports a function of the same name. */
const PARTS = [
  'host',
  'requests',
  'limits',
  'plugin',
  'scan',
  'disk',
  'rate',
  'cli',
  'why',
  'night',
  'page',
  'imports',
  'history',
  'clickhouse',
]

console.log(
  `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}\n\n| Measure | Figures | Result | Target |\n|---|---|---|---|`,
)
const chosen = process.argv.slice(2)
for (const name of chosen.length > 0 ? chosen : PARTS) await (await import(`./parts/${name}.mjs`))[name]()
