// Turns a host's event into the JSON that the addon takes, without the bulk that says nothing new.

/** Events come from outside and are checked in Rust, so here they have no shape. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Loose = any

const MAX_EVENT_BYTES = 16 << 20
const MIN_BULK = 256
const KEPT_AT_EACH_END = 64 << 10
/** What the accounting reads of a tool's metadata. The rest repeats its output, or holds diffs. */
const METADATA = [
  'exit',
  'truncated',
  'outputPath',
  'interrupted',
  'sessionId',
  'sessionID',
  'shellID',
  'status',
  'error',
  'toolCalls',
]

export function sessionOf(event: Loose): string | undefined {
  const body = event?.properties ?? event?.data
  const id =
    body?.sessionID ?? (body?.part ?? body?.form ?? body?.info?.metadata ?? body?.info)?.sessionID ?? body?.info?.id
  return typeof id === 'string' ? id : undefined
}

/** Stands in the JSON for the one long string that goes to the addon beside it, unescaped. */
export const SLOT = '<metrics.text>'

/** The long string that most of a 1.x event's size is in, if it has one. */
export function bulkOf(event: Loose): string | undefined {
  const part = event.properties?.part
  const text = part?.state ? part.state.output : part?.text
  return typeof text === 'string' && text.length > MIN_BULK && text.length * 3 < MAX_EVENT_BYTES / 2 ? text : undefined
}

/** With `hasBulk`, the string of `bulkOf` is left out. */
export function serialise(event: Loose, hasBulk = false): string {
  try {
    const slimmed = slim(event, hasBulk)
    const json = JSON.stringify(slimmed)
    return json.length * 3 > MAX_EVENT_BYTES && Buffer.byteLength(json) > MAX_EVENT_BYTES
      ? JSON.stringify(slimmed, cut)
      : json
  } catch {
    return JSON.stringify({ type: 'metrics.unserialisable', data: { sessionID: sessionOf(event) } })
  }
}

function cut(_key: string, value: unknown): unknown {
  if (typeof value !== 'string' || value.length <= 4 * KEPT_AT_EACH_END) return value
  const mark = `\n[… ${value.length - 2 * KEPT_AT_EACH_END} characters cut …]\n`
  return value.slice(0, KEPT_AT_EACH_END) + mark + value.slice(-KEPT_AT_EACH_END)
}

/** Copies only what it changes: the event is the host's. */
function slim(event: Loose, hasBulk: boolean): Loose {
  const { properties, data } = event
  if (properties) {
    const { part, info } = properties
    if (part?.state) {
      const state = { ...part.state, metadata: essentials(part.state.metadata), attachments: undefined, raw: undefined }
      if (hasBulk) state.output = SLOT
      return { ...event, properties: { ...properties, part: { ...part, state } } }
    }
    if (hasBulk) return { ...event, properties: { ...properties, part: { ...part, text: SLOT } } }
    if (part?.type === 'file') return { ...event, properties: { ...properties, part: withoutBytes(part) } }
    if (typeof info?.summary === 'object' || info?.revert) {
      const revert = info.revert && { ...info.revert, diff: undefined }
      return { ...event, properties: { ...properties, info: { ...info, summary: undefined, revert } } }
    }
    return properties.diff ? { ...event, properties: { ...properties, diff: undefined } } : event
  }
  if (data?.metadata || data?.content) {
    const content = Array.isArray(data.content) ? data.content.map(withoutBytes) : data.content
    return { ...event, data: { ...data, metadata: essentials(data.metadata), content } }
  }
  if (Array.isArray(data?.item?.payload?.files)) {
    const payload = { ...data.item.payload, files: data.item.payload.files.map(withoutBytes) }
    return { ...event, data: { ...data, item: { ...data.item, payload } } }
  }
  return data?.revert
    ? { ...event, data: { ...data, revert: { ...data.revert, files: undefined, diff: undefined } } }
    : event
}

function essentials(metadata: Loose): Loose {
  if (!metadata) return undefined
  const kept: Record<string, unknown> = {}
  for (const key of METADATA) if (metadata[key] !== undefined) kept[key] = metadata[key]
  return kept
}

function withoutBytes(attachment: Loose): Loose {
  return attachment?.type === 'text'
    ? attachment
    : { ...attachment, url: undefined, uri: undefined, data: undefined, source: undefined }
}
