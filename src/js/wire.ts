// Writes events into the memory that the recorder reads. `bridge/wire.rs` has the format, `intake/buffer.rs` the rules.
//
// At a model's pace the processor's caches are cold at every event, so the cost follows the amount of code that runs.
// These few loops cost less than `JSON.stringify` and a call of the addon.

/** Events come from outside and are checked in Rust, so here they have no shape. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Loose = any

export interface Wire {
  /** Writes it at once, so the caller may go on to change it. */
  event(event: Loose, at?: number): void
  /** The first `count` of these `message.part.delta` events, but for those of the part `skipped`. */
  deltas(events: Loose[], count: number, at: number, skipped?: string): void
  /** Lets the text so far go to the log. With `forget`, each part's next delta goes whole. */
  endJoins(forget?: boolean): void
}

// prettier-ignore
const enum Tag { LongText = 0x8000, Number, False, True, Null, List, Object, End, EndJoins, Stamp,
  Event = 0x8100, Part = 0x8200, Delta = 0x8300 }
/** The rest of the buffer is for the tags that are written without a look at the room. */
const ROOM = 65_000
const MAX_DEPTH = 200

/** `bulk.rs` says what `shapes` are. */
export function openWire(
  buffer: ArrayBuffer,
  shapes: Loose,
  call: (written: Uint16Array, text?: string) => void,
): Wire {
  const [units, view, bytes] = [new Uint16Array(buffer), new DataView(buffer), Buffer.from(buffer)]
  /** The numbers of the parts whose deltas go as mere text. */
  const parts = new Map<string, number>()
  /** Their sessions, by number. */
  const sessions: unknown[] = []
  let end = 1

  function whole(head: number, event: Loose, at: number): void {
    units[(end = putNumber(Tag.Stamp, at, end))] = head
    publish(putValue(event, shapes[event.type], 0, end + 1))
  }

  function deltas(events: Loose[], count: number, at: number, skipped?: string): void {
    end = putNumber(Tag.Stamp, at, end)
    for (let index = 0, latest, number = 0; index < count; index++) {
      const event = events[index]
      try {
        const p = event.properties
        const part = p.partID ?? `${p.assistantMessageID}/${p.textID ?? p.reasoningID ?? p.callID}`
        if (typeof p.delta !== 'string') whole(Tag.Event, event, at)
        else if (part !== skipped) {
          if (part !== latest) number = parts.get(part) ?? addPart(part, event, at)
          if (sessions[number] !== p.sessionID) number = addPart(part, event, at)
          latest = part
          units[end] = Tag.Delta + number
          end = putText(p.delta, end + 1)
        }
      } catch {
        unserialisable(event, at)
      }
    }
    publish(end)
  }

  function addPart(part: string, event: Loose, at: number): number {
    if (sessions.length > 255) endJoins(true)
    whole(Tag.Part + sessions.length, event, at)
    parts.set(part, sessions.length)
    return sessions.push(event.properties.sessionID) - 1
  }

  function writeEvent(event: Loose, at = Date.now()): void {
    try {
      const p = event.properties
      if (typeof p?.delta !== 'string' || p.part || p.until !== undefined) whole(Tag.Event, event, at)
      else deltas([event], 1, at)
    } catch {
      unserialisable(event, at)
    }
  }

  function unserialisable(event: Loose, at: number): void {
    const sessionID = attempt(() => (event.properties ?? event.data).sessionID.toString())
    whole(Tag.Event, { type: 'metrics.unserialisable', data: { sessionID } }, at)
  }

  function endJoins(forget?: boolean): void {
    if (forget) {
      parts.clear()
      sessions.length = 0
    }
    units[end] = Tag.EndJoins
    publish(end + 1)
  }

  // Each of these writes from `index` on, and returns where it ended.

  function putValue(value: Loose, shape: Loose, depth: number, index: number): number {
    if (typeof value === 'object' && typeof value?.toJSON === 'function') value = value.toJSON()
    if (typeof value === 'string') return putText(value, index)
    if (index > ROOM) index = handOver(index)
    if (typeof value === 'number') return putNumber(Tag.Number, value, index)
    if (typeof value === 'bigint' || depth > MAX_DEPTH) throw new TypeError('no JSON')
    if (typeof value !== 'object' || value === null) {
      units[index] = value === true ? Tag.True : value === false ? Tag.False : Tag.Null
      return index + 1
    }
    if (Array.isArray(value)) {
      units[index++] = Tag.List
      for (let item = 0; item < value.length; item++) index = putValue(value[item], shape, depth + 1, index)
    } else {
      units[index++] = Tag.Object
      for (const key in value) {
        const inner = shape && (shape[key] ?? shape['*'])
        const member = inner !== false && Object.hasOwn(value, key) ? value[key] : undefined
        if (member !== undefined && typeof member !== 'function' && typeof member !== 'symbol')
          index = putValue(member, inner, depth + 1, putText(key, index))
      }
    }
    units[index] = Tag.End
    return index + 1
  }

  function putText(text: string, index: number): number {
    const { length } = text
    units[index++] = Tag.LongText
    if (length >= Tag.LongText || index + length > ROOM) return handOver(index, text)
    units[index - 1] = length
    if (length > 256) bytes.write(text, index * 2, 'utf16le')
    else for (let unit = 0; unit < length; unit++) units[index + unit] = text.charCodeAt(unit)
    return index + length
  }

  function putNumber(tag: number, number: number, index: number): number {
    units[index] = tag
    view.setFloat64(index * 2 + 2, number, true)
    return index + 5
  }

  function publish(index: number): void {
    if (Atomics.exchange(units, 0, (end = index)) === 0 || index > ROOM) handOver(index)
  }

  function handOver(index: number, text?: string): number {
    Atomics.store(units, 0, 0)
    call(units.subarray(1, index), text)
    return (end = 1)
  }

  return { event: writeEvent, deltas, endJoins }
}

/** Runs `work` where a failure has nobody to go to. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}
