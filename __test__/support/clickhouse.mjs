// Real ClickHouse on loopback, with the tables and the queries of `example/clickhouse`.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'

import { startNode } from './command.mjs'
import { readText, root, scratchFolder } from './files.mjs'

const CHDB = join(root, 'target/chdb')
const EXAMPLE = join(root, 'example/clickhouse')

export const missing = !existsSync(CHDB) && 'ClickHouse is not in target/chdb, where .ci/run installs it'

/** Runs the load command on the machine of `command`. */
export const load = ({ cwd, env }, ...words) => startNode([join(EXAMPLE, 'load.mjs'), ...words], { cwd, env }).ended

/** Runs the load command against a server that says `answer`, and gives the requests, for sending on in any order. */
export async function capture(command, words = [], [status, answer] = [200, '']) {
  const requests = []
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url, headers: request.headers, body: await text(request) })
    response.writeHead(status).end(answer)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const ending = await load(command, `http://127.0.0.1:${server.address().port}`, ...words)
  server.close()
  return { ...ending, requests }
}

export class ClickHouse {
  static async start() {
    const server = spawn('python3', [join(root, '__test__/support/clickhouse.py'), scratchFolder()], {
      env: { ...process.env, PYTHONPATH: CHDB },
      stdio: ['pipe', 'pipe', 'inherit'],
    })
    const ended = once(server, 'close')
    const [port] = await Promise.race([once(server.stdout, 'data'), ended.then(() => [])])
    assert.ok(port, 'ClickHouse did not start')
    const stop = () => server.stdin.end() && ended
    const house = Object.assign(new ClickHouse(), { url: `http://127.0.0.1:${Number(port)}/`, stop })
    await house.ask(readText(EXAMPLE, 'tables.sql')).catch(async (error) => {
      await stop()
      throw error
    })
    return house
  }

  async ask(statements, by) {
    const response = await fetch(this.url + (by ? `?param_by=${by}` : ''), { method: 'POST', body: statements })
    const answer = await response.text()
    assert.ok(response.ok, answer)
    return answer.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []))
  }

  query = (name, by) => this.ask(readText(EXAMPLE, 'queries', `${name}.sql`), by)

  /** Sends on what `capture` got. */
  async receive(...loads) {
    for (const { path, body } of loads.flatMap(({ requests }) => requests)) {
      const response = await fetch(new URL(path, this.url), { method: 'POST', body })
      assert.deepEqual([response.status, await response.text()], [200, ''])
    }
  }

  async empty() {
    const tables = ['sessions', 'spend', 'errors', 'steps', 'tools']
    await this.ask(tables.map((table) => `TRUNCATE TABLE opencode_metrics.loaded_${table}`).join(';'))
  }

  async load(command, ...words) {
    const { code, err } = await load(command, this.url, ...words)
    assert.equal(code, 0, err)
  }
}

/** Sums differ in their last bits with the order of their terms. */
const usd = (amount) => amount && Number(amount.toFixed(7))
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).toSorted()

export const summariesOf = (command, groupings = ['job', 'model', 'day', 'batch', 'agent']) =>
  Promise.all(groupings.map((by) => command.json('summary', '--by', by)))

/** Asserts that the queries give the figures of `summaries`, and that no step or call is missing or left over. */
export async function assertAgreement(house, summaries) {
  for (const { by, groups } of summaries) {
    const rates = new Map((await house.query('green-rate', by)).map((row) => [row.key, row.green_rate]))
    const found = (await house.query('cost', by)).map((row) => [
      [row.key, row.runs, row.tokens, usd(row.billed), usd(row.list_cost), rates.get(row.key)],
      [row.is_estimate, row.unpriced_runs, row.runs_with_gaps, row.at_least],
    ])
    const expected = groups.map((group) => [
      [group.key, group.runs, group.tokens?.total ?? null, usd(group.cost), usd(group.listCost), group.greenRate],
      [group.listCostIsEstimate, group.unpricedRuns, group.runsWithGaps, group.unpricedRuns + group.runsWithGaps > 0],
    ])
    assert.deepEqual(sorted(found), sorted(expected), `by ${by}`)
  }
  const errors = await house.query('build-errors')
  assert.deepEqual(
    sorted(errors.map((row) => [row.error_code, row.runs, row.jobs, row.occurrences, usd(row.list_cost)])),
    sorted(
      summaries[0].buildErrors.map(({ code, runs, jobs, count, listCost }) => [code, runs, jobs, count, usd(listCost)]),
    ),
  )
  const [{ steps, calls, ...counted }] = await house.ask(`
    SELECT sum(steps) AS steps, sum(tool_calls) AS calls,
      (SELECT count() FROM opencode_metrics.steps) AS step_rows, (SELECT count() FROM opencode_metrics.tools) AS call_rows
    FROM opencode_metrics.sessions`)
  assert.deepEqual(counted, { step_rows: steps, call_rows: calls })
}
