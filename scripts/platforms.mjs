// The platforms that get a prebuilt package, from the targets in package.json.

import { readJson } from './shell.mjs'

const main = readJson('package.json')

export const platforms = /** @type {string[]} */ (main.napi.targets).map((target) => {
  const [processor, , system, abi] = target.split('-')
  const [cpu, os] = [processor === 'x86_64' ? 'x64' : 'arm64', system === 'windows' ? 'win32' : system]
  const name = [os, cpu, abi].filter(Boolean).join('-')
  // The host loads the first, and the command the second.
  const addons = ['', '-cli'].map((suffix) => `${main.napi.binaryName}${suffix}.${name}.node`)
  const manifest = {
    name: `${main.name}-${name}`,
    version: main.version,
    description: `The native addons of ${main.name} for ${target}`,
    license: main.license,
    type: 'commonjs',
    main: addons[0],
    files: addons,
    os: [os],
    cpu: [cpu],
    ...(os === 'linux' && { libc: [abi === 'musl' ? 'musl' : 'glibc'] }),
    engines: main.engines,
  }
  return { name, target, addons, manifest }
})
