// The packed and the cloned package, installed as users install them.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { after, before, test } from 'node:test'
import { promisify } from 'node:util'

import { assertBilled, revealed, sceneFor } from '../support/checks.mjs'
import { assertInstalled, NAME } from '../support/consumer.mjs'
import { root, scratchFolder, writeFiles } from '../support/files.mjs'
import { HOSTS, TITLED } from '../support/host.mjs'
import { startRegistry } from '../support/registry.mjs'

const run = promisify(execFile)
let packages, registry, main, stop

before(async () => {
  ;({ packages, url: registry, stop } = await startRegistry())
  main = packages.find(({ manifest }) => manifest.name === NAME)
})
after(() => stop())

test('the tarballs hold only what users need, and publint and attw are content', async () => {
  const built = ['api.d.ts', 'api.js', 'cli.js', 'plugin.d.ts', 'plugin.js', 'snapshot.d.ts', 'tui.d.ts', 'tui.js'].map(
    (name) => `dist/${name}`,
  )
  const example = [
    'load.mjs',
    'queries/build-errors.sql',
    'queries/cost.sql',
    'queries/green-rate.sql',
    'tables.sql',
  ].map((name) => `example/clickhouse/${name}`)
  const files = ['LICENSE', 'README.md', ...built, ...example, 'package.json', 'schema/snapshot.schema.json']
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
      ['LICENSE', 'NOTICE', manifest.main.replace('.', '-cli.'), manifest.main, 'package.json'].map(
        (name) => `package/${name}`,
      ),
    )
  await run(join(root, 'node_modules/.bin/publint'), ['--strict', main.path])
  await run(join(root, 'node_modules/.bin/attw'), ['--profile', 'esm-only', '--no-definitely-typed', main.path])
})

for (const host of HOSTS) {
  test(`${host.name} installs it by name, and inline options arrive`, async (t) => {
    const scene = await sceneFor(t, host, {}, { config: { plugin: [NAME] }, env: { npm_config_registry: registry } })
    await scene.run('PLAY:named', ...TITLED)
    scene.project = scene.addProject('with-options', { plugin: [[NAME, { job: 'inline' }]] })
    await scene.run('PLAY:inline', ...TITLED)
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
