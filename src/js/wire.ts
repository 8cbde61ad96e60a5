// Packs events into the batch that `source/opencode/batch.rs` unpacks, without the bulk that says nothing new.

/** Events come from outside and are checked in Rust, so here they have no shape. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Loose = any

const MAX_EVENT_BYTES = 16 << 20
const MIN_LONG_TEXT = 1024
const KEPT_AT_EACH_END = 64 << 10

export class Packer {
  /** The long texts of the batch in hand. They follow it as they are, since escaping them costs more than all else. */
  #texts: string[] = []

  constructor(private readonly format: { slot: string; shapes: Loose }) {}

  /** `entries` has the arrival of each event, and then the event. */
  pack(entries: Loose[]): string {
    let batch = ''
    for (let index = 0; index < entries.length; index += 2)
      batch += `${entries[index]} ${this.#serialise(entries[index + 1])}\n`
    for (const text of this.#texts.splice(0)) batch += `\n${this.format.slot}${text}`
    return batch
  }

  #serialise(event: Loose): string {
    try {
      const shape = this.format.shapes[event.type]
      const slim = shape ? this.#slim(event, shape) : event
      const json = JSON.stringify(slim)
      return json.length * 3 > MAX_EVENT_BYTES && Buffer.byteLength(json) > MAX_EVENT_BYTES ? cut(slim) : json
    } catch {
      const sessionID = attempt(() => (event.properties ?? event.data).sessionID.toString())
      return JSON.stringify({ type: 'metrics.unserialisable', data: { sessionID } })
    }
  }

  /** Copies what it changes: the event is the host's. `source/opencode/bulk.rs` says what a shape is. */
  #slim(value: Loose, shape: Loose): Loose {
    if (Array.isArray(value)) return value.map((item) => (item ? this.#slim(item, shape) : item))
    let slim = shape['*'] === false ? {} : value
    for (const key in shape) {
      let member = value[key]
      if (member === undefined) continue
      if (shape[key] === false) member = undefined
      else if (typeof member === 'string') member = shape[key] === true ? this.#setAside(member) : member
      else if (member && shape[key] !== true) member = this.#slim(member, shape[key])
      if (member !== slim[key]) (slim = slim === value ? { ...value } : slim)[key] = member
    }
    return slim
  }

  #setAside(text: string): string {
    const isLong = text.length > MIN_LONG_TEXT && text.length * 6 < MAX_EVENT_BYTES
    return isLong ? `${this.format.slot}${this.#texts.push(text) - 1}` : text
  }
}

/** Cuts the middle out of long strings. `cuts` says how many bytes each mark stands for. */
function cut(event: Loose): string {
  const cuts: Record<string, number> = {}
  return JSON.stringify({ ...event, cuts }, (_, value) => {
    if (typeof value !== 'string' || value.length <= 4 * KEPT_AT_EACH_END) return value
    const mark = `\n[… ${value.length - 2 * KEPT_AT_EACH_END} characters cut …]\n`
    const ends = [value.slice(0, KEPT_AT_EACH_END), value.slice(-KEPT_AT_EACH_END)]
    cuts[mark] = Buffer.byteLength(value) - Buffer.byteLength(ends.join(' ')) + 1
    return ends.join(mark)
  })
}

/** Runs `work` where a failure has nobody to go to. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}
