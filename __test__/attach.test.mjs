// `attach`, against stand-ins for `opencode serve`.

import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import http from 'node:http'
import https from 'node:https'
import { join } from 'node:path'
import { test } from 'node:test'

import { Command } from './support/command.mjs'
import { Session } from './support/events.mjs'
import { readJson, readText, until, writeFiles } from './support/files.mjs'

const needsSignals = { skip: process.platform === 'win32' && 'needs signals' }
const needsOpenssl = { skip: spawnSync('openssl', ['version']).status !== 0 && 'needs openssl' }

async function listen(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return `${server instanceof https.Server ? 'https' : 'http'}://127.0.0.1:${server.address().port}`
}

/** Answers as 1.x does: `events` on a stream that stays open, and `sessions` by id. */
const serving =
  (events, sessions = {}) =>
  (request, response) => {
    if (request.url !== '/global/event') {
      const info = sessions[request.url.replace('/session/', '')]
      return response.writeHead(info ? 200 : 404).end(JSON.stringify(info ?? {}))
    }
    response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8' })
    return response.write(events.map((payload) => `data: ${JSON.stringify({ payload })}\n\n`).join(''))
  }

function attach(t, command, ...words) {
  const child = command.start('attach', ...words)
  t.after(() => child.kill('SIGKILL') && child.ended)
  return child
}

const saved = (command, child, isReady = ({ status }) => status === 'completed') =>
  until(
    () => [readJson(command.dirs.metricsDir, 's.json')].find(isReady),
    'the snapshot',
    () => child.err,
  )

test('attach joins the deltas of parallel sessions, leaves bulk out, and asks whose subagent a session is', async (t) => {
  const [command, root, subagent] = [new Command(), new Session('s'), new Session('child')]
  const deltas = Array.from({ length: 200 }, (_, index) => `${index} `)
  const [own, other] = [root, subagent].map((session) => session.round('go', { deltas, tool: ['bash', {}, 'ok', 3] }))
  for (const { properties } of own) if (properties.part?.state?.metadata) properties.part.state.metadata.diff = 'BULK'
  const events = own.flatMap((event, index) => [other[index], event])
  const sessions = { s: { title: 'Looked up', directory: '/work/app' }, child: { parentID: 's' } }
  // The slow lookups make a backlog that is older than any text may wait.
  const slowly = (request, response) =>
    setTimeout(serving(events, sessions), request.url.startsWith('/session/') ? 500 : 0, request, response)
  const child = attach(t, command, await listen(t, http.createServer(slowly)))

  const { header, totals, steps } = await saved(command, child, (snapshot) => snapshot.totals.cost === 0.5)
  assert.deepEqual([header.title, totals.tokens.input, steps[0].text], ['Looked up', 200, deltas.join('')])
  assert.equal(header.machine, null, 'the server may run anywhere')
  const log = readText(command.dirs.eventsDir, 's.log')
  assert.ok(log.match(/message\.part\.delta/g).length < 10)
  assert.deepEqual([log.includes('BULK'), log.includes('"exit":3')], [false, true])
})

test('attach records with the options of the directory', async (t) => {
  const [command, session] = [new Command(), new Session('s')]
  writeFiles(command.home, { '.opencode/opencode-metrics.json': '{"eventLogging": false, "batch": "monday"}' })
  const url = await listen(t, http.createServer(serving([...session.create(), ...session.round('go')])))
  const { header, steps } = await saved(command, attach(t, command, url))
  assert.deepEqual([header.batch, steps[0].text, existsSync(command.dirs.eventsDir)], ['monday', '', false])
})

test("attach sends a fork its own password alone, and names the fork's runs", async (t) => {
  for (const [source, variables, flags] of [
    ['deveco', { DEVECO_SERVER_PASSWORD: 'own' }, ['--host', 'deveco']],
    ['opencode', { KILO_SERVER_PASSWORD: 'inherited', OPENCODE_SERVER_PASSWORD: 'own' }, []],
    ['kilo', { KILO_SERVER_PASSWORD: 'own', OPENCODE_SERVER_PASSWORD: 'other' }, ['--host', 'kilo']],
  ]) {
    const [command, session, sent] = [new Command(), new Session('s'), new Set()]
    Object.assign(command.env, variables)
    const server = http.createServer(serving([...session.create(), ...session.round('go')]))
    server.on('request', ({ headers }) => sent.add(headers.authorization))
    const { header } = await saved(command, attach(t, command, await listen(t, server), ...flags))
    assert.deepEqual([header.source, [...sent]], [source, [`Basic ${btoa(`${source}:own`)}`]])
  }
})

for (const signal of ['SIGTERM', 'SIGHUP']) {
  test(`attach saves unfinished work on ${signal}`, needsSignals, async (t) => {
    const [command, session] = [new Command(), new Session('s')]
    writeFiles(command.home, { '.opencode/opencode-metrics.json': '{"checkpointFlushIntervalMs": 0}' })
    const events = [...session.create(), ...session.prompt('go'), ...session.step({ deltas: ['open'], isOpen: true })]
    const child = attach(t, command, await listen(t, http.createServer(serving(events))))
    await until(() => readText(command.dirs.eventsDir, 's.log').includes('"delta":"open"'))
    child.kill(signal)
    assert.deepEqual([(await child.ended).code, readJson(command.dirs.metricsDir, 's.json').steps[0].text], [0, 'open'])
  })
}

test('attach sends the password to the given URL alone, through no redirect or proxy', async (t) => {
  const [command, strays, passwords] = [new Command(), [], []]
  const elsewhere = await listen(
    t,
    http.createServer((request, response) => response.end(String(strays.push(request.url)))),
  )
  const url = await listen(
    t,
    http.createServer((request, response) => {
      passwords.push(Buffer.from(request.headers.authorization.replace('Basic ', ''), 'base64').toString())
      response.writeHead(request.url.startsWith('/locked/') ? 401 : 302, { location: elsewhere }).end()
    }),
  )
  Object.assign(command.env, { OPENCODE_SERVER_PASSWORD: '密码', ALL_PROXY: elsewhere, HTTP_PROXY: elsewhere })
  for (const [target, message] of [
    [url, /no opencode event stream here/],
    [`${url}/locked/`, /the password is wrong or missing\. Set OPENCODE_SERVER_PASSWORD to the server's/],
    [url.replace('//', '//me:secret@'), /a password belongs in OPENCODE_SERVER_PASSWORD/],
  ]) {
    const { code, err } = await command.run('attach', target)
    assert.equal(code, 2)
    assert.match(err, message)
  }
  assert.deepEqual([strays, passwords], [[], Array(3).fill('opencode:密码')])
})

test('attach speaks https, to a server that it has reason to trust', needsOpenssl, async (t) => {
  const [command, session] = [new Command(), new Session('s')]
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -days 2
    -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE`
  assert.equal(spawnSync('openssl', request.split(/\s+/), { cwd: command.home }).status, 0)
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readText(command.home, name))
  const url = await listen(t, https.createServer({ key, cert }, serving([...session.create(), ...session.round('go')])))

  const wary = attach(t, command, url)
  await until(() => /certificate.*will keep trying/.test(wary.err))
  command.env.NODE_EXTRA_CA_CERTS = join(command.home, 'cert.pem')
  assert.equal((await saved(command, attach(t, command, url))).totals.cost, 0.25)
  assert.doesNotMatch(wary.err, /recording opencode/)
})
