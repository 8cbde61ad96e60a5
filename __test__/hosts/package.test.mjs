// The packed and the cloned package, installed as users install them.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { after, before, test } from 'node:test'
import { promisify } from 'node:util'

import { assertBilled, revealed, sceneFor } from '../support/checks.mjs'
import { assertInstalled, NAME } from '../support/consumer.mjs'
import { root, scratchFolder, writeFiles } from '../support/files.mjs'
import { HOSTS } from '../support/host.mjs'

const run = promisify(execFile)
const release = scratchFolder()
const server = createServer()
let packages, registry, main

before(async () => {
  await run(process.execPath, [join(root, 'scripts/pack.mjs'), release])
  const read = async (file) => {
    const [path, bytes] = [join(release, file), readFileSync(join(release, file))]
    const manifest = JSON.parse((await run('tar', ['-xzOf', path, 'package/package.json'])).stdout)
    return {
      file,
      path,
      bytes,
      manifest,
      contents: (await run('tar', ['-tzf', path])).stdout.trim().split('\n').toSorted(),
    }
  }
  packages = await Promise.all(readdirSync(release).map(read))
  main = packages.find(({ manifest }) => manifest.name === NAME)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  registry = `http://127.0.0.1:${server.address().port}`
  server.on('request', ({ url }, response) => {
    const found = packages.find(({ manifest, file }) => url === `/${manifest.name}` || url === `/${file}`)
    if (!found) return response.writeHead(404).end('{}')
    const { manifest, file, bytes } = found
    if (url.endsWith('.tgz')) return response.end(bytes)
    const dist = {
      tarball: `${registry}/${file}`,
      integrity: `sha512-${createHash('sha512').update(bytes).digest('base64')}`,
    }
    response.setHeader('content-type', 'application/json')
    return response.end(
      JSON.stringify({
        name: manifest.name,
        'dist-tags': { latest: manifest.version },
        versions: { [manifest.version]: { ...manifest, dist } },
      }),
    )
  })
})
after(() => server.close().closeAllConnections())

test('the tarballs hold only what users need, and publint and attw are content', async () => {
  const built = ['api.d.ts', 'api.js', 'cli.js', 'plugin.d.ts', 'plugin.js', 'snapshot.d.ts'].map(
    (name) => `dist/${name}`,
  )
  const files = ['LICENSE', 'README.md', ...built, 'package.json', 'schema/snapshot.schema.json']
  assert.deepEqual(
    main.contents,
    files.map((name) => `package/${name}`),
  )
  assert.deepEqual(
    [main.manifest.dependencies, main.manifest.scripts, Object.keys(main.manifest.optionalDependencies).length],
    [undefined, undefined, 8],
  )
  for (const { manifest, contents } of packages.filter((other) => other !== main))
    assert.deepEqual(
      contents,
      ['LICENSE', manifest.main.replace('.', '-cli.'), manifest.main, 'package.json'].map((name) => `package/${name}`),
    )
  await run(join(root, 'node_modules/.bin/publint'), ['--strict', main.path])
  await run(join(root, 'node_modules/.bin/attw'), ['--profile', 'esm-only', '--no-definitely-typed', main.path])
})

for (const host of HOSTS) {
  test(`${host.name} installs it by name, and inline options arrive`, async (t) => {
    const scene = await sceneFor(t, host, {}, { config: { plugin: [NAME] }, env: { npm_config_registry: registry } })
    await scene.run('PLAY:named')
    scene.project = scene.addProject('with-options', { plugin: [[NAME, { job: 'inline' }]] })
    await scene.run('PLAY:inline')
    assertBilled(scene.snapshots(), revealed(scene))
    assert.deepEqual(
      scene.snapshots().map(({ header }) => header.job),
      ['project', 'inline'],
    )
  })
}

test('npm installs the tarballs elsewhere, with a working plugin, API, command and types', async () => {
  const consumer = writeFiles(scratchFolder(), { 'package.json': '{}' })
  const own = packages.filter(
    ({ manifest }) => manifest.name.includes(`${process.platform}-${process.arch}`) && !manifest.name.endsWith('musl'),
  )
  await run(
    'npm',
    [
      'install',
      '--no-audit',
      '--registry',
      registry,
      '--cache',
      scratchFolder(),
      main.path,
      ...own.map(({ path }) => path),
    ],
    { cwd: consumer },
  )
  await assertInstalled(consumer)
})
