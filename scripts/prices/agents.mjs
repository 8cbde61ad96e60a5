// Reads the agents that the tests pin: pi's price list, which has the newest models, and each agent's default models.

import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { readJson, root } from '../shell.mjs'

/** @typedef {import('./entry.mjs').FlatRates} FlatRates */
/** @typedef {{ id: string, type: string, cost: FlatRates & { tiers?: (FlatRates & { inputTokensAbove: number })[] } }} Model */

export const PACKAGES = join('__test__', 'agents', 'node_modules')
const PI = join(PACKAGES, '@earendil-works', 'pi-ai')
const DATA = join(PI, 'dist', 'providers', 'data')
const SELLERS = 'anthropic openai google deepseek zai moonshotai minimax xai xiaomi meta ant-ling kimi-coding'.split(
  ' ',
)
/** What pi charges for OpenAI's tiers, on all but one older model. */
const OPENAI_SPEEDS = { fast: 2, flex: 0.5 }

/** @type {(cost: FlatRates) => FlatRates} */
const flat = ({ input, output, cacheRead, cacheWrite }) => ({
  input,
  output,
  cacheRead: cacheRead || undefined,
  cacheWrite: cacheWrite || undefined,
})

export function piPrices() {
  const models = SELLERS.flatMap((seller) => {
    /** @type {Model[]} */
    const listed = Object.values(readJson(DATA, `${seller}.json`)).flatMap((byApi) => Object.values(byApi))
    return listed
      .filter(({ type, cost }) => type === 'chat' && cost.input > 0)
      .map(({ id, cost }) => ({
        name: `${seller}/${id}`,
        rates: {
          ...flat(cost),
          tiers: (cost.tiers ?? []).map((tier) => ({ above: tier.inputTokensAbove, ...flat(tier) })),
        },
        speeds: seller === 'openai' ? OPENAI_SPEEDS : undefined,
      }))
  })
  /** @type {string} */
  const date = readJson(DATA, '.manifest.json').generatedAt.slice(0, 10)
  return { models, date, source: `pi ${readJson(PI, 'package.json').version} of ${date}` }
}

/** pi has a default for each provider. */
function piDefaults() {
  const file = join(root, PACKAGES, '@earendil-works', 'pi-coding-agent', 'dist', 'core', 'model-resolver.js')
  const table = /defaultModelPerProvider = \{([^}]*)/.exec(readFileSync(file, 'utf8'))?.[1] ?? ''
  return [...table.matchAll(/([\w-]+)"?: "([^"]+)"/g)].map(([, provider, model]) => `${provider}/${model}`)
}

/** Which of the models in its menu Codex starts on depends on the account. */
function codexDefaults() {
  const home = mkdtempSync(join(tmpdir(), 'codex-'))
  const command = [join(root, PACKAGES, '@openai', 'codex', 'bin', 'codex.js'), 'debug', 'models', '--bundled']
  const env = { ...process.env, CODEX_HOME: home }
  /** @type {{ models: { slug: string, visibility: string }[] }} */
  const { models } = JSON.parse(
    execFileSync(process.execPath, command, { env, stdio: 'pipe', maxBuffer: 2 ** 26 }).toString(),
  )
  rmSync(home, { recursive: true })
  return models.filter(({ visibility }) => visibility === 'list').map(({ slug }) => `openai/${slug}`)
}

/** Claude Code starts on the newest model of a family. */
function claudeDefaults() {
  const folder = join(root, PACKAGES, '@anthropic-ai', `claude-code-${process.platform}-${process.arch}`)
  const program = readFileSync(join(folder, 'claude'), 'latin1')
  const names = [...program.matchAll(/(claude-([a-z]+)-\d(?:-\d)?)(?!\d)/g)]
  return ['opus', 'sonnet', 'haiku', 'fable'].map((family) => {
    const own = names.filter((name) => name[2] === family).map((name) => name[1])
    return `anthropic/${own.toSorted().at(-1)}`
  })
}

export const agentDefaults = () => ({ pi: piDefaults(), codex: codexDefaults(), claude: claudeDefaults() })
