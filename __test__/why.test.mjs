// List cost and findings, through every command that shows them.

import assert from 'node:assert/strict'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Conversation } from './support/conversation.mjs'
import { writeFiles } from './support/files.mjs'
import { Recording } from './support/recording.mjs'

const KEY = `sk-ant-api03-${'Zq7x'.repeat(12)}`

/** Prints a large log, reads one file four times, and loses its cache once. */
function* wasteful(id, options) {
  const job = new Conversation(id, options)
  yield* job.begin()
  yield* job.step('bash', { command: `fetch-log --key ${KEY}` }, 'line\n'.repeat(16_000))
  for (let time = 0; time < 4; time++) yield* job.step('read', { filePath: 'src/Private.ets' }, 'text'.repeat(1500))
  for (let time = 0; time < 3; time++) yield* job.step('bash', { command: 'sleep 5; curl localhost' }, 'not yet')
  job.cached = 0
  yield* job.end()
}

const command = new Command()
new Recording({ dirs: command.dirs })
  .save(
    wasteful('ses_plan'),
    wasteful('ses_billed', { isBilled: true, model: 'alpha' }),
    wasteful('ses_unpriced', { model: 'claude-sonnet-4-55' }),
  )
  .runtime.dispose()

const near = (actual, expected) => assert.ok(Math.abs(actual - expected) < 1e-6, `${actual} is not ${expected}`)
const total = (parts) => parts.reduce((sum, part) => sum + part.listCost, 0)

test('a subscription is explained as the same run would be billed', async () => {
  const [plan, billed] = await Promise.all(['ses_plan', 'ses_billed'].map((id) => command.json('why', id)))
  assert.deepEqual([plan.cost, plan.isEstimate, billed.isEstimate, plan.unpricedSteps], [0, true, false, 0])
  for (const why of [plan, billed]) {
    near(why.listCost, billed.cost)
    near(total(why.sources), billed.cost)
    const kinds = why.findings.map(({ kind, cause, steps }) => [kind, cause, steps.length])
    assert.deepEqual(kinds, [
      ['large-output', null, 1],
      ['cache-break', 'unknown', 1],
      ['repeat', null, 3],
    ])
    near(why.findings[1].listCost, (why.findings[1].tokens * 2.7) / 1e6)
    assert.match(why.findings[2].detail, /^read src\/Private.ets gave the same result 4 times/)
    assert.match(why.findings[0].advice, /tool_output\.max_bytes/)
  }
})

test('the screen marks estimates, and never shows an unpriced run as free', async () => {
  const [plan, unpriced, shown, chinese] = await Promise.all([
    command.text('why', 'ses_plan'),
    command.text('why', 'ses_unpriced'),
    command.text('show', 'ses_plan'),
    command.text('why', 'ses_plan', '--lang', 'zh'),
  ])
  assert.match(plan, /Tool results +\$0\.\d\d +\d+\.\d% +█+\n.*bash[^]*Large output[^]*→ Lower/)
  assert.match(unpriced, /Where the tokens went[^]*No price for 9 steps of mock\/claude-sonnet-4-55.*"prices"/)
  assert.doesNotMatch(unpriced, /\$\d/)
  assert.match(shown, /total +\$0\.\d\d +[\d,]+ [^]*Repeated calls.*\n.*\n.*→ .*\n$/)
  assert.match(chinese, /钱花在了哪里[^]*重复调用/)
})

test('check gates on list cost and on findings, and passes nothing unpriced', async () => {
  const breaches = async (id, limit) => {
    const { out } = await command.run('check', id, '--max-list-cost', limit, '--max-findings-cost', limit, '--json')
    return JSON.parse(out).breaches.map(({ check, actual }) => `${check}${actual === null ? ' unknown' : ''}`)
  }
  assert.deepEqual(await breaches('ses_plan', '5'), [])
  assert.deepEqual(await breaches('ses_plan', '0.05'), ['max-list-cost', 'max-findings-cost'])
  assert.deepEqual(await breaches('ses_unpriced', '5'), ['max-list-cost unknown', 'max-findings-cost unknown'])
})

test('exports carry the same figures, and targets only as masked text', async () => {
  const why = await command.json('why', 'ses_plan')
  const exported = (await command.json('export', 'ses_plan')).why
  assert.deepEqual([exported.listCost, exported.findingsCost], [why.listCost, why.findingsCost])
  near(total(exported.sources), why.listCost)
  for (const format of ['csv', 'otlp', 'markdown'])
    assert.ok((await command.text('export', 'ses_plan', '-f', format)).includes(why.listCost), format)
  for (const words of [['export'], ['export', '-f', 'markdown'], ['report', '-o', '-']]) {
    const [plain, full] = await Promise.all(
      [[], ['--with-text']].map((more) => command.text(...words, 'ses_plan', ...more)),
    )
    assert.match(plain, /read gave the same result 4 times/)
    assert.doesNotMatch(plain, /Private|fetch-log/)
    assert.match(full, /Private.{1,2}ets gave the same result/)
    assert.ok(!full.includes(KEY.slice(0, 24)))
  }
})

test('the catalogue covers the main makers, under the names of plans too', async () => {
  const { catalogue, prices } = await command.json('prices')
  assert.match(catalogue.date, /^\d{4}-\d\d-\d\d$/)
  for (const maker of ['anthropic', 'openai', 'google', 'deepseek', 'zhipuai', 'alibaba', 'moonshotai', 'minimax'])
    assert.ok(
      prices.some(({ model, input }) => model.startsWith(`${maker}/`) && input > 0),
      maker,
    )
  const [found] = (await command.json('prices', 'plan/Claude-Sonnet-4.5')).prices
  assert.deepEqual([found.entry, found.source, found.input], ['anthropic/claude-sonnet-4-5', 'catalogue', 3])
  const missed = await command.run('prices', 'plan/claude-sonnet')
  assert.equal(missed.code, 2)
  assert.match(missed.err, /no price for .*the catalogue has anthropic\/claude-sonnet/)
})

test('the prices option wins over the bill, and a bad entry is named', async () => {
  const prices = { 'mock/al*': { input: 6, output: 30, cacheRead: 0.6 }, other: { input: 1 } }
  const own = new Command()
  writeFiles(own.cwd, { '.opencode/opencode-metrics.json': JSON.stringify({ prices, dirs: command.dirs }) })
  const { out, err } = await own.run('why', 'ses_billed', '--json')
  near(JSON.parse(out).listCost, JSON.parse(out).cost * 2)
  assert.match(err, /prices\.other: expected `input` and `output`/)
  assert.match(await own.text('prices', 'mock/alpha'), /mock\/al\* +\$6\.00 +\$30\.00 +\$0\.60 +- +option/)
})

test('a summary of one run has the savings and the advice of why', async () => {
  const why = await command.json('why', 'ses_plan')
  await command.text('label', 'ses_plan', '--set-batch', 'alone')
  const summary = await command.json('summary', '--batch', 'alone')
  assert.ok(why.savings.length > 0)
  assert.deepEqual(summary.savings, why.savings)
  const advice = ({ findings }) => findings.map((finding) => finding.advice)
  assert.deepEqual(advice(summary), advice(why))
})
