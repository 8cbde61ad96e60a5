import { statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'

import { Session } from '../../__test__/support/events.mjs'
import { grow, ID, oneRound } from './grown.mjs'
import { dirs, openRuntime } from './support.mjs'

/** @type {(id: string) => number} */
const logSize = (id) => statSync(join(dirs.eventsDir, `${id}.log`), { throwIfNoEntry: false })?.size ?? 0

/** From a round of a large session that must be loaded, and one of a new session, until each is in its log. */
export default async function (size) {
  await grow(
    oneRound(Infinity, () => false),
    Number(size),
  )
  const [runtime, before, began] = [await openRuntime(), logSize(ID), performance.now()]
  for (const session of [new Session(ID, { prefix: 'later' }), new Session('ses_other')])
    for (const event of session.round('go on')) runtime.event({ event })
  const timeUntil = async (isThere) => {
    while (!isThere()) await delay(1)
    return performance.now() - began
  }
  const [own, other] = await Promise.all([timeUntil(() => logSize(ID) > before), timeUntil(() => logSize('ses_other'))])
  while (!runtime.flush());
  return { own, other, saved: performance.now() - began }
}
