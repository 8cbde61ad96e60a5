// Each command as a process, on snapshots that both real hosts left in one folder.

import assert from 'node:assert/strict'
import { before, test } from 'node:test'

import { Command } from '../support/command.mjs'
import { readText } from '../support/files.mjs'
import { HOSTS } from '../support/host.mjs'
import { PROMPT, startMigration } from '../support/migration.mjs'

const command = new Command()
const runs = []

before(async () => {
  for (const host of HOSTS) {
    const options = JSON.stringify({ dirs: command.dirs, batch: host.name })
    const scene = await startMigration(host, { files: { '.opencode/opencode-metrics.json': options } })
    await scene.run(PROMPT).finally(() => scene.stop())
    runs.push(scene.snapshots(command.dirs.metricsDir).at(-1))
  }
})

test('list, show and check', async () => {
  assert.deepEqual(
    (await command.json('list')).map(({ sessionId, cost }) => [sessionId, cost]),
    runs.toReversed().map(({ header, totals }) => [header.sessionId, totals.cost]),
  )
  assert.match(
    await command.text('list'),
    /project +green +\$0\.\d\d .* 2 +success +[\d-]+ [\d:]+ +[12]\.x +Port the note list\n/,
  )
  for (const { header, totals } of runs) {
    const shown = await command.text('show', '--batch', header.batch, '--detailed')
    const expected = [
      /HarmonyOS lines +9 \(ArkTS 9\)/,
      /Android lines +6/,
      /last hvigor build +success/,
      /10605008 ×1/,
      /droid2hmos +failed ×1, ok ×1/,
      /Subagents\n.*\n +general/,
      /hvigor +resolved/,
    ]
    for (const pattern of [...expected, new RegExp(`total .* ${totals.tokens.total.toLocaleString('en')} `)])
      assert.match(shown, pattern)
    assert.match(
      await command.text('check', header.sessionId, '--max-cost', '1', '--max-failures', '2', '--require-green-build'),
      /passed/,
    )
  }
  const { code, out } = await command.run('check', '--max-failures', '1')
  assert.deepEqual([code, /max-failures: 2 is over the limit of 1/.test(out)], [1, true])
})

test('diff and search', async () => {
  const text = await command.text('diff', ...runs.map(({ header }) => header.sessionId))
  for (const pattern of [
    /host version +1\.19\.5 +2\.2\.5 +changed/,
    /model .* same/,
    /system prompt .* changed/,
    /failed builds +1 +1 +=/,
  ])
    assert.match(text, pattern)
  assert.deepEqual(
    (await command.json('diff', '--batch', '1.x', '2.x')).jobs.map(({ job, figures }) => [job, figures.tokens.b]),
    [['project', runs[1].totals.tokens.total]],
  )
  assert.deepEqual(
    (await command.json('search', '类型错误')).map(({ stepId }) => stepId).toSorted(),
    runs.map(({ steps }) => steps[5].id).toSorted(),
  )
})

test('report and export', async () => {
  const [{ header, totals }] = runs
  assert.match(
    readText((await command.text('report', header.sessionId)).trim()),
    /<title>Port the note list<\/title>[^]*Fix cycles/,
  )
  assert.deepEqual((await command.json('export', header.sessionId)).totals, totals)
  assert.match(await command.text('export', '-f', 'markdown'), /^---\nsession_id: [^]*last hvigor build: success/)
  for (const [table, count] of [
    ['sessions', () => 1],
    ['steps', (run) => run.totals.steps],
    ['tools', (run) => run.totals.toolCalls],
  ]) {
    assert.equal(
      (await command.text('export', '--all', '-f', 'csv', '--table', table)).trim().split('\n').length,
      1 + count(runs[0]) + count(runs[1]),
    )
  }

  const { spans } = JSON.parse(await command.text('export', header.sessionId, '-f', 'otlp')).resourceSpans[0]
    .scopeSpans[0]
  const counts = spans
    .flatMap(({ attributes }) => attributes)
    .filter(({ key }) => /^gen_ai\.usage\.(in|out)put_tokens$/.test(key))
  assert.equal(
    counts.reduce((sum, { value }) => sum + Number(value.intValue), 0),
    totals.tokens.total,
  )
  const names = new Map(spans.map(({ spanId, name }) => [spanId, name]))
  assert.deepEqual(
    [names.size, spans.filter(({ parentSpanId }) => !names.has(parentSpanId)).map(({ name }) => name)],
    [2 + totals.steps + totals.toolCalls, ['invoke_agent build']],
  )
  assert.equal(names.get(spans.find(({ name }) => name === 'invoke_agent general').parentSpanId), 'execute_tool task')
})

test('doctor and prune', async () => {
  const { ok, sessions, lastStart } = await command.json('doctor')
  assert.deepEqual([ok, sessions, /host=2\.2\.5/.test(lastStart)], [true, 2, true])
  const listed = await command.json('list')
  assert.match(await command.text('prune', '--older-than', '0s', '--yes'), /\n2 files/)
  assert.deepEqual(await command.json('list'), listed)
})
