// The commands, on many snapshots.

import { execFileSync } from 'node:child_process'
import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { CLI, homeAt } from '../../__test__/support/command.mjs'
import { readText, scratchFolder } from '../../__test__/support/files.mjs'
import { Recording } from '../../__test__/support/recording.mjs'
import { medians, row, show } from '../measure.mjs'
import { events } from '../workload.mjs'

export function cli() {
  const { dirs } = new Recording().save(events('ses_0000', 92))
  const [name] = readdirSync(dirs.metricsDir).filter((file) => file.endsWith('.json'))
  const snapshot = readText(dirs.metricsDir, name)
  for (let copy = 1; copy < 2000; copy++) {
    const id = `ses_${String(copy).padStart(4, '0')}`
    writeFileSync(join(dirs.metricsDir, name.replace('ses_0000', id)), snapshot.replaceAll('ses_0000', id))
  }
  execFileSync('sync')
  for (const [words, limit] of [
    [['list'], 300],
    [['show'], 150],
    [['search', 'router', '迁移'], 5000],
  ]) {
    const once = () => {
      const began = performance.now()
      execFileSync(process.execPath, [CLI, ...words, '--metrics-dir', dirs.metricsDir], {
        stdio: ['ignore', 'pipe', 'ignore'],
        env: homeAt(scratchFolder()),
      })
      return { ms: performance.now() - began }
    }
    row(
      `\`${words[0]}\`, ms`,
      `2,000 snapshots of ${show(Buffer.byteLength(snapshot) / 1000)} KB`,
      medians([once], 5)[0].ms,
      limit,
    )
  }
}
