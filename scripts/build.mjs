// Builds `dist/`: this machine's two addons, the bundled JavaScript and its types. With --js it leaves the addons
// out, and with --debug it takes them from a quick, unoptimised build. Other flags, such as --target, go to `napi build`.

import { chmodSync, copyFileSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { platforms } from './platforms.mjs'
import { root, run, tool } from './shell.mjs'

const dist = join(root, 'dist')
const flags = process.argv.slice(2)
mkdirSync(dist, { recursive: true })

if (!flags.includes('--js')) {
  const isDebug = flags.includes('--debug')
  const own = run('rustc', ['--print', 'host-tuple'], { capture: true }).trim()
  // A suffix such as `.2.17` tells zig which glibc to link against, and is no part of the target's name.
  const target = ((flags.includes('--target') && flags[flags.indexOf('--target') + 1]) || own).replace(/\..*/, '')
  const platform = platforms.find((candidate) => candidate.target === target)
  if (!platform) throw new Error(`no package is defined for ${target}`)
  const addons = platform.addons.map((addon) => ({ addon, crate: addon.replace(/\..*/, '') }))
  const napi = ['build', '--release', '--no-js', '--output-dir', join(root, 'target', 'napi')]
  // With the tests, whose dependencies turn on features of ours: without them, all would be compiled twice.
  if (isDebug) run('cargo', ['build', '--locked', '--all-targets'])
  else
    tool('@napi-rs/cli', 'napi', [
      ...napi,
      ...flags,
      '--',
      '--locked',
      ...addons.map(({ crate }) => `--package=${crate}`),
    ])
  const workspace = JSON.parse(run('cargo', ['metadata', '--no-deps', '--format-version=1'], { capture: true }))
  const built = join(workspace.target_directory, isDebug ? 'debug' : join(target, 'release'))
  for (const { addon, crate } of addons) {
    const name = crate.replaceAll('-', '_')
    const library = { linux: `lib${name}.so`, darwin: `lib${name}.dylib` }[platform.manifest.os.join()] ?? `${name}.dll`
    // A rename, since writing into a library that a running opencode has loaded would crash it.
    copyFileSync(join(built, library), join(dist, `${addon}.tmp`))
    renameSync(join(dist, `${addon}.tmp`), join(dist, addon))
  }
}

// All of `dist/` is packed, so nothing of an earlier build may stay, but for the addons of each platform.
for (const name of readdirSync(dist).filter((file) => !file.endsWith('.node')))
  rmSync(join(dist, name), { recursive: true })

// One file per entry keeps the plugin's start short.
await build({
  absWorkingDir: root,
  entryPoints: ['plugin', 'tui', 'api', 'cli'].map((name) => `src/js/${name}.ts`),
  outdir: dist,
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
})
chmodSync(join(dist, 'cli.js'), 0o755)

tool('typescript', 'tsc', ['-p', 'tsconfig.build.json', '--noCheck'])
for (const name of ['plugin', 'tui', 'api', 'snapshot'])
  copyFileSync(join(root, 'target', 'types', `${name}.d.ts`), join(dist, `${name}.d.ts`))
