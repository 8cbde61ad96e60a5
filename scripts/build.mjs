// Builds `dist/`: this machine's addon, the bundled JavaScript and its types. With --js it leaves the addon out;
// other flags, such as --target, go to `napi build`.

import { chmodSync, copyFileSync, mkdirSync, readdirSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { root, tool } from './shell.mjs'

const dist = join(root, 'dist')
mkdirSync(dist, { recursive: true })

if (!process.argv.includes('--js')) {
  const output = join(root, 'target', 'napi')
  tool('@napi-rs/cli', 'napi', [
    'build',
    '--platform',
    '--release',
    '--no-js',
    '--output-dir',
    output,
    ...process.argv.slice(2).filter((word) => word !== '--hosts'),
    '--',
    '--locked',
  ])
  // A rename, since writing into a library that a running opencode has loaded would crash it.
  for (const name of readdirSync(output).filter((file) => file.endsWith('.node')))
    renameSync(join(output, name), join(dist, name))
}

// One file per entry keeps the plugin's start short.
await build({
  absWorkingDir: root,
  entryPoints: ['plugin', 'api', 'cli', 'attach'].map((name) => `src/js/${name}.ts`),
  external: ['./attach.js'],
  outdir: dist,
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
})
chmodSync(join(dist, 'cli.js'), 0o755)

tool('typescript', 'tsc', ['-p', 'tsconfig.build.json', '--noCheck'])
for (const name of ['plugin', 'api', 'snapshot'])
  copyFileSync(join(root, 'target', 'types', `${name}.d.ts`), join(dist, `${name}.d.ts`))
