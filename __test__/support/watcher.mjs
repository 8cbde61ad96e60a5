// A plugin that notes, in the file `CHANGES`, which objects of its events the host changes after delivery.

import { appendFileSync } from 'node:fs'

const watched = []
const note = (line) => appendFileSync(process.env.CHANGES, `${line}\n`)

function watch(value, path) {
  if (typeof value !== 'object' || !value) return
  watched.push([value, { ...value }, path])
  for (const [key, member] of Object.entries(value)) watch(member, `${path}/${key}`)
}

function report() {
  for (const [now, before, path] of watched)
    if (Object.keys({ ...now, ...before }).some((key) => !Object.is(now[key], before[key]))) note(path)
  if (watched.length > 0) note('watched')
}

export default {
  id: 'watcher',
  server: async () => ({ event: async ({ event }) => watch(event, event.type), dispose: async () => report() }),
  async setup(context) {
    if (!context.event?.subscribe) return undefined
    const stop = new AbortController()
    const listen = async () => {
      for await (const event of context.event.subscribe({ signal: stop.signal })) watch(event, event.type)
    }
    listen().catch(() => {})
    return () => (stop.abort(), report())
  },
}
