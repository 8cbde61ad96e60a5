// What must hold of the store that a real host has left.

import assert from 'node:assert/strict'
import { join } from 'node:path'

import { Command } from './command.mjs'

const stepsOf = (snapshots) => snapshots.flatMap((run) => [run, ...run.subagents]).flatMap(({ steps }) => steps)
const isOf = (row) => (step) => ['input', 'output', 'cacheRead'].every((key) => step.tokens?.[key] === row[key])

/**
 * Imports the scene's store into an empty folder. Gives the snapshots, and those of the model's `rows` that the
 * store still has: not those of steps that were cut off in a tool, nor on 1.x those that a revert removed.
 */
export async function importHistory(scene, rows) {
  const elsewhere = new Command()
  const data = join(scene.home, '.local/share', scene.host.source ?? 'opencode')
  await elsewhere.text('import', data, '--metrics-dir', elsewhere.dirs.metricsDir)
  const snapshots = scene.snapshots(elsewhere.dirs.metricsDir)
  const [steps, reverted] = [stepsOf(snapshots), stepsOf(scene.snapshots()).filter((step) => step.reverted)]
  const isReverted = (row) => reverted.some(isOf(row))
  const cutOff = rows.filter((row) => row.kind !== 'title' && !isReverted(row) && !steps.some(isOf(row)))
  assert.equal(cutOff.length, steps.filter(({ tokens, tools }) => !tokens && tools.length > 0).length)
  return [snapshots, rows.filter((row) => !cutOff.includes(row) && (scene.host.isV2 || !isReverted(row)))]
}

/** In the home where the plugin ran, an import changes no recording, and adds no step that one has. */
export async function assertRecordingsKept(scene) {
  const recorded = scene.snapshots()
  await new Command(scene.home).text('import')
  const all = scene.snapshots()
  assert.deepEqual(
    all.filter(({ header }) => !header.imported),
    recorded,
  )
  const ids = stepsOf(all).map(({ id }) => id)
  assert.equal(new Set(ids).size, ids.length)
}
