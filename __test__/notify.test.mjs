// The `notify` program under a stand-in host, and the example that posts to a webhook.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { createHmac } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { delimiter, join } from 'node:path'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'

import { createMetricsRuntime } from '../dist/api.js'
import plugin from '../dist/plugin.js'
import { Session } from './support/events.mjs'
import { dirsIn, readAll, readText, root, scratchFolder, until, writeFiles } from './support/files.mjs'
import { Inbox } from './support/notices.mjs'
import { endAbruptly } from './support/recording.mjs'

process.env.LC_ALL = 'C'
process.env.TZ = 'UTC'

async function load(t, options) {
  const [folder, inbox] = [scratchFolder(), new Inbox()]
  const all = { dirs: dirsIn(folder), notify: inbox.program, prices: { 'mock/*': { input: 1, output: 1 } }, ...options }
  const hooks = await plugin.server({ directory: folder, client: { app: { log() {} } } }, all)
  t.after(() => hooks.dispose())
  const send = async (...lists) => {
    for (const list of lists) for (const event of list) await hooks.event({ event })
  }
  return { inbox, send, log: () => readAll(folder, 'log/plugin') }
}

const run = (parameters, env, input) =>
  new Promise((resolve) => {
    const options = { env: { ...process.env, ...env } }
    const child = execFile(process.execPath, parameters, options, (error, _, said) => resolve({ error, said }))
    child.stdin.end(input)
  })
const idle = (session) => [session.event('session.idle'), session.event('session.idle')]
const events = (notices) => notices.map(({ event }) => event).toSorted()

test('a root is told of once for each end of its work, and its subagent never', async (t) => {
  const { inbox, send } = await load(t, { batch: 'monday', job: 'notes' })
  const [session, child] = [new Session('told'), new Session('untold', { parentID: 'told' })]
  await send(session.create(), session.prompt('go'), child.create(), child.round('help'), session.step(), idle(session))
  const [{ listCost, text, ...notice }] = await inbox.after('finished')
  const labels = { sessionId: 'told', job: 'notes', batch: 'monday' }
  assert.deepEqual(notice, { event: 'finished', ...labels, outcome: 'done', reason: 'no build was run' })
  assert.ok(listCost > 0)
  assert.equal(text, 'notes (monday) [done]: no build was run. Cost: under $0.01, estimated from list prices.')
  await send(session.round('again'))
  assert.deepEqual(events(await inbox.after('finished', 2)), ['finished', 'finished'])
})

test('a notice gives its cost in the currency, and keeps its number in USD', async (t) => {
  const prices = { 'mock/*': { input: 10_000, output: 20_000 } }
  const { inbox, send } = await load(t, { prices, currency: { code: 'CNY', perUsd: 8 } })
  const session = new Session('yuan')
  await send(session.create(), session.round('go', { cost: 0 }))
  const [{ listCost, text }] = await inbox.after('finished')
  assert.equal(listCost, 1.5)
  assert.match(text, / Cost: ¥12\.00, estimated from list prices\.$/)
})

test('a silence is told once, in the language of the locale and without secrets', async (t) => {
  process.env.LC_ALL = 'zh_CN.UTF-8'
  const { inbox, send } = await load(t, { hangThresholdMs: 50, redact: false })
  process.env.LC_ALL = 'C'
  const sessions = [new Session('asks'), new Session('later')]
  const asked = { id: 'ask', permission: 'bash', patterns: ['deploy ghp_LEAKED0123456789abcdef'] }
  // While the second comes to be stuck, the first is looked at again.
  for (const [index, session] of sessions.entries()) {
    // Nothing counts before the prompt, so no silence can be noticed between the two.
    await send(session.create(), [session.event('permission.asked', asked)], session.prompt('go'))
    await inbox.after('stuck', index + 1)
  }
  await send(idle(sessions[0]))
  const notices = await inbox.after('finished')
  assert.deepEqual(events(notices), ['finished', 'stuck', 'stuck'])
  assert.match(notices[0].text, /^app【卡住】：.*deploy \[masked\]/)
  assert.doesNotMatch(JSON.stringify(notices), /LEAKED/)
})

test('a quota that a root and its subagent both meet, and meet again, is told once', async (t) => {
  const { inbox, send } = await load(t)
  const sessions = [new Session('walled'), new Session('walled-too', { parentID: 'walled' })]
  const reset = new Date(Date.now() + 3_600_000).toISOString()
  const status = (next) => ({ type: 'retry', next, message: `usage limit exceeded, resets at ${reset}` })
  for (const session of sessions) await send(session.create(), session.prompt('go'), session.step({ isOpen: true }))
  for (const pause of [2000, 4000])
    for (const session of sessions)
      await send([session.event('session.status', { status: status(Date.now() + pause) })])
  const [notice] = await inbox.after('quota')
  assert.equal(notice.reason, `quota spent; resets at ${reset.slice(11, 16)}`)
  await send(idle(sessions[1]), idle(sessions[0]))
  assert.deepEqual(events(await inbox.after('finished')), ['finished', 'quota'])
})

test('a program that fails, is missing or is written as one string is logged', async (t) => {
  for (const [notify, problem] of [
    [[process.execPath, '-e', 'process.exit(3)'], /notify: .* failed \(exit \w+: 3\), so the notice "finished"/],
    [['no-such-program-here'], /notify: no-such-program-here could not start/],
    ['node notify.mjs', /notify: expected a program and its arguments/],
  ]) {
    const { send, log } = await load(t, { notify })
    const session = new Session(`failing-${notify.length}`)
    await send(session.create(), session.round('go'))
    await until(() => problem.test(log()), String(problem), log)
  }
})

test(
  'a batch file is found as a shell finds it, and gets Chinese in ASCII',
  { skip: process.platform !== 'win32' && 'needs Windows' },
  async (t) => {
    const batch = `@"${process.execPath}" "%~dp0keep.cjs" %*\r\n`
    // npm puts a script for a Unix shell beside each of its batch files.
    const folder = writeFiles(join(scratchFolder(), 'my tools'), {
      'tell-me': '#!/bin/sh\n',
      'tell-me.cmd': batch,
      'other.bat': batch,
      'keep.cjs': 'const fs = require("fs"); fs.writeFileSync(process.argv[2], fs.readFileSync(0))',
    })
    process.env.PATH += delimiter + folder
    for (const [index, program] of ['tell-me', join(folder, 'other.bat')].entries()) {
      const file = join(scratchFolder(), 'this & that')
      const { send, log } = await load(t, { notify: [program, file], job: '笔记 & exit' })
      const session = new Session(`batch-${index}`)
      await send(session.create(), session.round('go'))
      assert.equal((await until(() => JSON.parse(readText(file)), program, log)).job, '笔记 & exit')
      assert.match(readText(file), /^[ -~]+\n$/)
    }
  },
)

for (const eventLogging of [true, false]) {
  test(`the last notice outlives a host that is killed at once (eventLogging: ${eventLogging})`, async () => {
    const inbox = await until(async () => {
      const fresh = new Inbox()
      // On a busy machine the wait can run out, and then nothing is promised.
      return (await endAbruptly({ dirs: dirsIn(scratchFolder()), notify: fresh.program, eventLogging })) < 1000 && fresh
    })
    assert.deepEqual(events(await inbox.after('finished')), ['finished'])
  })
}

test('what records outside a host runs no program', async (t) => {
  const { inbox, send } = await load(t)
  const runtime = createMetricsRuntime({ dirs: dirsIn(scratchFolder()), notify: inbox.program })
  for (const event of new Session('outside').round('go')) runtime.event({ event })
  await runtime.dispose()
  await send(new Session('inside').round('go'))
  assert.deepEqual(
    (await inbox.after('finished')).map(({ sessionId }) => sessionId),
    ['inside'],
  )
})

test(
  'the example posts what each service expects, and fails when one refuses',
  { skip: 'UNDER_WINE' in process.env && "Node's fetch can't connect under Wine 8" },
  async (t) => {
    const posts = []
    const server = createServer(async (request, response) => {
      posts.push({ query: new URL(request.url, 'http://127.0.0.1').searchParams, body: await json(request) })
      response.end(request.url.includes('refuse') ? '{"errcode":310000}' : '{"errcode":0}')
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    t.after(() => server.close().closeAllConnections())
    const post = (words, token = 'good') => {
      const env = { NOTIFY_WEBHOOK: `http://127.0.0.1:${server.address().port}/?token=${token}`, NOTIFY_SECRET: 'key' }
      return run([join(root, 'example/notify.mjs'), ...words], env, JSON.stringify({ event: 'stuck', text: '卡住 <a' }))
    }
    for (const words of [['feishu'], ['dingtalk', 'stuck'], ['wecom'], ['slack'], ['slack', 'quota']])
      assert.equal((await post(words)).error, null)
    const [feishu, dingtalk, ...others] = posts
    const sign = (key, message) => createHmac('sha256', key).update(message).digest('base64')
    const { timestamp } = feishu.body
    assert.deepEqual(
      [feishu, dingtalk, ...others].map(({ body }) => body),
      [
        { timestamp, sign: sign(`${timestamp}\nkey`, ''), msg_type: 'text', content: { text: '卡住 ＜a' } },
        { msgtype: 'text', text: { content: '卡住 <a' } },
        { msgtype: 'text', text: { content: '卡住 ＜a' } },
        { text: '卡住 &lt;a' },
      ],
    )
    assert.equal(dingtalk.query.get('sign'), sign('key', `${dingtalk.query.get('timestamp')}\nkey`))
    const { error, said } = await post(['wecom'], 'refuse')
    assert.deepEqual([error.code, said.trim()], [1, 'notify: wecom answered 200: {"errcode":310000}'])
  },
)
