// Counting a large project's lines.

import { rmSync } from 'node:fs'
import { join } from 'node:path'

import { scratchFolder, writeFiles } from '../../__test__/support/files.mjs'
import { medians, probe, row, show } from '../measure.mjs'

export function scan() {
  const files = Array.from({ length: 20_000 }, (_, index) => [
    `m${index % 20}/src/main/ets/p${index % 1000}/F${index}.ets`,
    'const line = "of a source file"\n'.repeat(100),
  ])
  const project = writeFiles(scratchFolder(), { 'AppScope/app.json5': '{}', ...Object.fromEntries(files) })
  const once = () => (
    rmSync(join(project, 'metrics'), { recursive: true, force: true }),
    rmSync(join(project, 'events'), { recursive: true, force: true }),
    probe('Node', ['scan'], project)
  )
  const [{ cold, warm, unchanged, lines }] = medians([once])
  if (lines !== 2e6) throw new Error(`the scan counted ${lines} lines`)
  row('Count 20,000 files, first time, ms', `${show(lines)} lines`, cold, 2000)
  row('Count 20,000 files, after an edit, ms', '', warm, 300)
  row('A round that changed nothing, over one that did', `${show(unchanged)} ms`, unchanged / warm, 0.25)
}
