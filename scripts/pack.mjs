// Writes the tarballs to `release/`, or to the folder given: the main package, and one per platform whose addons are
// in `dist/`.

import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'

import { platforms } from './platforms.mjs'
import { npm, readJson, root } from './shell.mjs'

const release = resolve(process.argv[2] ?? join(root, 'release'))
const stage = join(release, '.stage')
mkdirSync(release, { recursive: true })
for (const name of readdirSync(release).filter((file) => /^opencode-metrics-plugin-lite-.*\.tgz$/.test(file)))
  rmSync(join(release, name))

/** @type {(manifest: object, files: Record<string, string>) => void} */
function pack(manifest, files) {
  rmSync(stage, { recursive: true, force: true })
  for (const [name, source] of Object.entries({ LICENSE: 'LICENSE', ...files })) {
    cpSync(join(root, source), join(stage, name), {
      recursive: true,
      filter: (path) => source !== 'dist' || !path.endsWith('.node'),
    })
  }
  // npm refuses provenance unless the manifest names the repository that the workflow runs in.
  const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: name } = process.env
  const repository = name && { type: 'git', url: `git+${server}/${name}.git` }
  writeFileSync(join(stage, 'package.json'), `${JSON.stringify({ ...manifest, repository }, null, 2)}\n`)
  console.log(
    join(
      release,
      npm(['pack', '--pack-destination', release, '--loglevel=error'], { cwd: stage, capture: true }).trim(),
    ),
  )
  rmSync(stage, { recursive: true })
}

// The checkout's manifest doesn't name the platform packages, so that a clone installs before any is published.
const { scripts: _scripts, devDependencies: _tools, napi: _napi, ...main } = readJson('package.json')
const optionalDependencies = Object.fromEntries(platforms.map(({ manifest }) => [manifest.name, manifest.version]))
pack({ ...main, optionalDependencies }, Object.fromEntries([...main.files, 'README.md'].map((name) => [name, name])))
for (const { name, addons } of platforms) {
  const built = Object.fromEntries(addons.map((addon) => [addon, `dist/${addon}`]))
  const files = { ...built, NOTICE: 'crates/core/src/price/catalogue/NOTICE' }
  // With only one of the two, packing fails and names the other.
  if (addons.some((addon) => existsSync(join(root, 'dist', addon))))
    pack({ ...readJson('npm', name, 'package.json'), files: Object.keys(files) }, files)
}
