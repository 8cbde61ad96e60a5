// What must hold of every snapshot, and of one that a real host produced.

import assert from 'node:assert/strict'

import Ajv from 'ajv'

import { readJson, root, until } from './files.mjs'
import { assertRecordingsKept, importHistory } from './history.mjs'
import { Scene } from './host.mjs'
import { bill } from './model.mjs'

const validate = new Ajv({ validateFormats: false }).compile(readJson(root, 'schema/snapshot.schema.json'))
const sum = (waits) => Object.values(waits).reduce((total, ms) => total + ms, 0)

export function assertSound(snapshot) {
  assert.ok(validate(snapshot), JSON.stringify(validate.errors))
  const { header, waitBreakdown, rounds, diagnostics } = snapshot
  assert.equal(sum(waitBreakdown.total), header.endTime - header.startTime)
  assert.deepEqual(
    waitBreakdown.rounds.map(sum),
    rounds.map(({ duration }) => duration),
  )
  assert.deepEqual([diagnostics.malformedEvents, diagnostics.droppedEvents, diagnostics.unknownEvents], [0, 0, {}])
}

/** The model's rows that this generation reveals: 1.x never shows a title request. */
export const revealed = (scene) => scene.model.ledger.filter(({ kind }) => scene.host.isV2 || kind !== 'title')

export function assertBilled(snapshots, rows) {
  const expected = bill(rows)
  const total = (pick) => snapshots.reduce((amount, { totals }) => amount + pick(totals), 0)
  assert.deepEqual(
    Object.fromEntries(Object.keys(expected.tokens).map((key) => [key, total(({ tokens }) => tokens[key])])),
    expected.tokens,
  )
  assert.equal(total(({ cost }) => cost).toFixed(9), expected.cost.toFixed(9))
  snapshots.forEach(assertSound)
}

/** Waits for a server's sessions to come to rest at the model's bill, which a title can trail. */
export async function billedSnapshots(scene) {
  const isSettled = () => {
    assertBilled(scene.snapshots(), revealed(scene))
    return scene.snapshots().every(({ status }) => status !== 'running')
  }
  await scene.snapshot(isSettled)
  return scene.snapshots()
}

async function assertStoreBilled(scene) {
  const [snapshots, rows] = await importHistory(scene, revealed(scene))
  if (scene.snapshots().some(({ totals }) => totals.tokens && totals.cost === null)) {
    // The host itself knew no price.
    assert.deepEqual(
      snapshots.map(({ totals }) => [totals.tokens, totals.cost]),
      [[bill(rows).tokens, null]],
    )
  } else {
    assertBilled(snapshots, rows)
  }
}

/** A host that is killed before it has stored what the model billed has lost that for good. */
async function comeToRest(scene) {
  const isAtRest = async () => {
    const billed = scene.model.ledger.length
    await assertStoreBilled(scene)
    return scene.model.ledger.length === billed && scene.snapshots().every(({ status }) => status !== 'running')
  }
  await until(isAtRest, 'the host to come to rest')
}

/** Stops the scene. The store that its host leaves must import to the model's bill. */
export async function endScene(scene) {
  const isBilled = scene.model.ledger.length > 0
  try {
    if (isBilled && scene.isRunning) await comeToRest(scene)
  } finally {
    await scene.stop()
  }
  if (!isBilled) return
  await assertStoreBilled(scene)
  await assertRecordingsKept(scene)
}

/** A scene that ends with its test. */
export async function sceneFor(context, host, plays, options) {
  const scene = await Scene.start(host, plays, options)
  context.after(() => endScene(scene))
  return scene
}
