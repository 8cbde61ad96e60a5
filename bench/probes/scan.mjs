import { events } from '../workload.mjs'
import { directory, openRuntime, readSnapshot } from './support.mjs'

/** From a prompt, and from a later idle, until the snapshot has the count of lines. */
export default async function () {
  const runtime = await openRuntime()
  const stream = [...events('ses_scan', 20, directory)].filter(({ type }) => type !== 'message.part.delta')
  const timeOf = (part) => {
    const began = performance.now()
    for (const event of part) runtime.event({ event })
    runtime.flush()
    return performance.now() - began
  }
  const idle = stream.findIndex(({ type }) => type === 'session.idle')
  const [cold, warm] = [timeOf(stream.slice(0, 4)), timeOf(stream.slice(4, idle + 1))]
  return { cold, warm, lines: readSnapshot().codeStats.businessCodeLines }
}
