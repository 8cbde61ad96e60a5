// The release script, with the real npm and a registry on loopback.

import assert from 'node:assert/strict'
import { execFile, execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, renameSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { promisify } from 'node:util'

import { readJson, root, scratchFolder, writeFiles } from '../support/files.mjs'

const { name: main, version } = readJson(root, 'package.json')
const skip = process.platform === 'win32' && 'the script needs bash'

test('a release is whole, puts the platforms first, and goes on where it failed', { skip }, async (t) => {
  const [release, names] = [scratchFolder(), [...readdirSync(join(root, 'npm')).map((one) => `${main}-${one}`), main]]
  for (const name of names) {
    const folder = writeFiles(scratchFolder(), { 'package/package.json': JSON.stringify({ name, version }) })
    execFileSync('tar', ['-czf', join(release, `${name}-${version}.tgz`), '-C', folder, 'package'])
  }
  const [stored, refused] = [new Map(), new Set([names[1]])]
  const server = createServer(async (request, response) => {
    const name = request.url.slice(1)
    if (request.method !== 'PUT') return response.writeHead(stored.has(name) ? 200 : 404).end(stored.get(name) ?? '{}')
    const document = JSON.stringify(await json(request))
    if (refused.delete(name) || stored.has(name)) return response.writeHead(403).end('{}')
    stored.set(name, document)
    return response.end('{}')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  const address = `//127.0.0.1:${server.address().port}/`
  const home = writeFiles(scratchFolder(), {
    '.npmrc': `registry=http:${address}\n${address}:_authToken=none\nupdate-notifier=false\n`,
  })
  const env = { PATH: process.env.PATH, HOME: home }
  const publish = () => promisify(execFile)(join(root, 'scripts/publish.sh'), [release], { env })

  const last = join(release, `${names.at(-2)}-${version}.tgz`)
  renameSync(last, `${last}.aside`)
  await assert.rejects(publish(), /nothing was published/)
  assert.equal(stored.size, 0)
  renameSync(`${last}.aside`, last)
  await assert.rejects(publish(), /403/)
  assert.deepEqual([...stored.keys()], [names[0]])
  await publish()
  assert.deepEqual([...stored.keys()], names)
})
