// Keeps a scene's session files, with the model's bill, as a fixture. The agents' own prompts are cut out.

import { readdirSync, rmSync } from 'node:fs'
import { basename, join } from 'node:path'

import { jsonLines, readText, root, writeFiles } from '../support/files.mjs'

/** Members that hold an agent's instructions, tools or settings, and say nothing of the work. */
const BULK = new Set([
  'base_instructions',
  'blob',
  'cacheControl',
  'collaboration_mode',
  'internal_chat_message_metadata_passthrough',
  'metadata',
  'params',
  'permission_profile',
  'rate_limits',
  'rendered',
  'renderedInHumanTurn',
  'replacement_history',
  'replacement_history_metadata',
  'resume_metadata',
  'retained_context',
  'sections',
  'shape',
  'systemMessage',
  'tail',
  'thread_settings',
  'thread_token_usage',
  'toolsAdded',
  'turn_attribution',
  'turn_token_usage',
])
const LONGEST_TEXT = 160

export function record(name, home, sessions, bill) {
  const [from, to] = [join(home, sessions), join(root, '__test__/fixtures/agents', name)]
  const slug = home.replaceAll(/[^A-Za-z0-9]/g, '-').slice(1)
  const plain = (text) => text.replaceAll(home, '/home/user').replaceAll(slug, 'home-user')
  const files = { 'bill.json': `${JSON.stringify(bill)}\n` }
  for (const file of readdirSync(from, { recursive: true }).filter((path) => /\.jsonl?$/.test(path))) {
    const lines = plain(readText(from, file)).trimEnd().split('\n')
    const records = lines.map((line) => JSON.parse(line, cut)).filter((line) => !isOnlyPrompt(line))
    // Short paths keep a clone within Windows's limit.
    files[join('sessions', file.includes('subagents') ? file.slice(file.indexOf('/')) : basename(file))] =
      jsonLines(records)
  }
  rmSync(to, { recursive: true, force: true })
  writeFiles(to, files)
}

function cut(key, value) {
  if (BULK.has(key)) return undefined
  if (typeof value !== 'string' || value.length <= LONGEST_TEXT) return value
  const notice = value.match(/^<task-notification>.*?<\/summary>/s)
  return notice ? `${notice[0]}\n</task-notification>` : '[cut]'
}

const isOnlyPrompt = ({ type, payload, attachment }) =>
  payload?.role === 'developer' ||
  ['world_state', 'api-request-blob'].includes(type) ||
  (attachment && attachment.type !== 'queued_command')
