// A provider's prompt cache for the scripted model. It sees only the bytes of each request, as a real one does, and
// so knows by itself what was lost and why.
//
// A request is a list of blocks: its tools, then each message. It reads the longest run of blocks, from the first,
// that the same model has been sent before.

import { createHash } from 'node:crypto'

const PRUNED = '[Old tool result content cleared]'
/** What frames a message or a call. */
const FRAME_TOKENS = 3

/** A stand-in for a tokenizer. As with a real one, prose packs more bytes into a token than punctuation does. */
export const countTokens = (text = '') => text.match(/ ?\w{1,5}|\s+|[^]/gu)?.length ?? 0

/** The tokens of a message, the same when the model writes it as when the host sends it back. */
export function messageTokens({ content, reasoning_content: reasoning, tool_calls: calls }) {
  const texts = Array.isArray(content) ? content.map((part) => part.text) : [content]
  const written = (calls ?? []).flatMap((call) => [call.function.name, call.function.arguments])
  return [...texts, reasoning, ...written].reduce((sum, text) => sum + countTokens(text ?? ''), FRAME_TOKENS)
}

export class PrefixCache {
  #prefixes = new Set()
  /** By session: its latest request, and every message that it has sent. */
  #sessions = new Map()

  /** Forgets everything, as if its lifetime had passed. */
  lapse() {
    this.#prefixes.clear()
  }

  /**
   * Bills a request's prompt. For a session's steps it also tells `missed`, the tokens that were paid for anew
   * although the session had sent them before; their `cause`; and the tool `results` that the request carried.
   */
  take(body, kind, sessionId) {
    const blocks = blocksOf(body)
    const firstUnread = blocks.findIndex(({ prefix }) => !this.#prefixes.has(prefix))
    const unread = firstUnread < 0 ? [] : blocks.slice(firstUnread)
    for (const { prefix } of blocks) this.#prefixes.add(prefix)
    const bill = { input: sum(unread), cacheRead: sum(blocks) - sum(unread) }

    const session = this.#sessions.get(sessionId) ?? { sent: new Set() }
    this.#sessions.set(sessionId, session)
    if (kind === 'compaction') session.isCompacted = true
    if (kind !== 'primary') return bill

    const old = new Set(blocks.slice(0, countOld(session, blocks)))
    const missed = sum(unread.filter((block) => old.has(block)))
    const cause = missed > 0 ? causeOf(session, body.model, blocks) : undefined
    const results = blocks
      .filter((block) => block.callId && !block.bytes.includes(PRUNED))
      .map((block) => ({ callId: block.callId, tokens: block.tokens, isNew: !old.has(block) }))
    for (const { bytes } of blocks) session.sent.add(bytes)
    Object.assign(session, { model: body.model, blocks, isCompacted: false })
    return { ...bill, missed, cause, results }
  }
}

const sum = (blocks) => blocks.reduce((total, { tokens }) => total + tokens, 0)

function blocksOf({ model, tools = [], messages }) {
  const toolBytes = JSON.stringify(tools)
  const opening = messages.findIndex(({ role }) => role !== 'system')
  const blocks = messages.map((message, index) => ({
    kind: index < opening ? 'system-prompt' : 'message',
    bytes: JSON.stringify(message),
    tokens: messageTokens(message),
    callId: message.tool_call_id,
  }))
  blocks.unshift({ kind: 'tools', bytes: toolBytes, tokens: countTokens(toolBytes) })
  const hash = createHash('sha256').update(model)
  for (const block of blocks) block.prefix = hash.update(block.bytes).copy().digest('hex')
  return blocks
}

/** How many of `blocks` the session has sent before, in this or another form. */
function countOld(session, blocks) {
  if (!session.blocks) return 0
  // A summary stands for all that went before it.
  if (session.isCompacted) return blocks.length - 1
  const lastKnown = blocks.findLastIndex(({ kind, bytes }) => kind !== 'message' || session.sent.has(bytes))
  return Math.min(lastKnown + 1, session.blocks.length)
}

function causeOf(session, model, blocks) {
  if (session.model !== model) return 'model'
  const index = session.blocks.findIndex(({ bytes }, place) => bytes !== blocks[place]?.bytes)
  if (index < 0) return 'idle'
  if (session.blocks[index].kind !== 'message') return session.blocks[index].kind
  if (session.isCompacted) return 'compaction'
  return blocks[index]?.bytes.includes(PRUNED) ? 'pruning' : 'history'
}
