// How each real agent is pointed at the scripted model, with its network features off, and asked for each kind of work.

import { join } from 'node:path'

import { root } from '../support/files.mjs'
import { RATES } from './model.mjs'

const installed = (...path) => join(root, '__test__/agents/node_modules', ...path)
const MODEL = 'claude-sonnet-4-5'

const codex = {
  name: 'codex',
  sessions: '.codex/sessions',
  environment: () => ({ SCRIPTED_KEY: 'none' }),
  files: (url) => ({
    '.codex/config.toml': `
      model_provider = "scripted"
      model_reasoning_effort = "high"
      model_auto_compact_token_limit = 100000
      approval_policy = "never"
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false
      web_search = "disabled"
      allow_login_shell = false
      analytics.enabled = false
      feedback.enabled = false
      features = { plugins = false, apps = false }
      [model_providers.scripted]
      name = "scripted"
      base_url = "${url}/v1"
      env_key = "SCRIPTED_KEY"
      wire_api = "responses"`,
  }),
  program: [process.execPath, installed('@openai/codex/bin/codex.js')],
  words: ['exec', '--json', '--skip-git-repo-check'],
  resume: (id) => ['resume', id],
  fork: (id) => ['fork', id],
  withoutFile: ['--ephemeral'],
  shell: (cmd) => ({ call: ['exec', `text((await tools.exec_command(${JSON.stringify({ cmd })})).output)`] }),
  inBackground: (cmd) => [
    { call: ['exec', `store('id', (await tools.exec_command({ cmd: '${cmd}', yield_time_ms: 250 })).session_id)`] },
    { call: ['exec', `await tools.write_stdin({ session_id: load('id'), chars: '', yield_time_ms: 30000 })`] },
  ],
  delegate: (message) => [
    { call: ['collaboration.spawn_agent', { task_name: 'helper', message }] },
    { call: ['collaboration.wait_agent', { timeout_ms: 60_000 }] },
  ],
}

const claude = {
  name: 'claude',
  sessions: '.claude/projects',
  hasCost: true,
  environment: (url) => ({
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: 'none',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
  }),
  files: () => ({
    '.claude/settings.json': JSON.stringify({ permissions: { allow: ['Bash', 'Agent'], defaultMode: 'default' } }),
  }),
  program: [installed(`@anthropic-ai/claude-code-${process.platform}-${process.arch}`, 'claude')],
  words: ['--print', '--output-format=stream-json', '--verbose', `--model=${MODEL}`],
  resume: (id) => ['--resume', id],
  fork: (id) => ['--resume', id, '--fork-session'],
  withoutFile: ['--no-session-persistence'],
  shell: (command) => ({ call: ['Bash', { command }] }),
  inBackground: (command) => [
    { call: ['Bash', { command, run_in_background: true }] },
    { call: ['Bash', { command: 'until [ -e built ]; do sleep 0.1; done; sleep 1' }] },
  ],
  delegate: (prompt) => [{ call: ['Agent', { description: 'Help', prompt, subagent_type: 'general-purpose' }] }],
  compactingPrompt: '/compact',
  forbidden: { call: ['Write', { file_path: 'Index.ets', content: '' }] },
}

const pi = {
  name: 'pi',
  sessions: '.pi/agent/sessions',
  hasCost: true,
  environment: () => ({ PI_OFFLINE: '1', PI_TELEMETRY: '0' }),
  files: (baseUrl) => ({
    '.pi/agent/settings.json': JSON.stringify({ compaction: { keepRecentTokens: 1 } }),
    '.pi/agent/models.json': JSON.stringify({
      providers: {
        scripted: {
          baseUrl,
          api: 'anthropic-messages',
          apiKey: 'none',
          models: [{ id: MODEL, reasoning: true, contextWindow: 200_000, cost: RATES }],
        },
      },
    }),
  }),
  program: [process.execPath, installed('@earendil-works/pi-coding-agent/dist/bundle/cli.js')],
  words: ['--mode', 'json', '--model', `scripted/${MODEL}`, '--thinking', 'high'],
  resume: (id) => ['--session', id],
  fork: (id) => ['--fork', id],
  withoutFile: ['--no-session'],
  inFolder: (folder) => ['--session-dir', folder],
  shell: (command) => ({ call: ['bash', { command }] }),
}

export const AGENTS = [codex, claude, pi]
