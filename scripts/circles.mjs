// Fails when two Rust modules of one folder import each other, directly or through others. Between crates, Cargo
// sees to that.

import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

import { root } from './shell.mjs'

/** `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`. @type {(path: string) => string[]} */
function expand(path) {
  const flatter = path.replace(/([\w:]+::)\{([^{}]*)\}/g, (_, lead, items) =>
    items.split(',').map((/** @type {string} */ item) => lead + item),
  )
  return flatter === path ? path.split(',') : expand(flatter)
}

/** The siblings that each module imports. @type {(source: string) => Map<string, Set<string>>} */
function importsIn(source) {
  const files = readdirSync(source, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.rs'))
  const moduleOf = (/** @type {string} */ file) =>
    file.split(/[/\\]|\.rs$/).filter((name) => !/^(mod|lib|)$/.test(name))
  const [modules, imports] = [new Set(files.map((file) => moduleOf(file).join('::'))), new Map()]
  for (const file of files.filter((name) => !/\btests\b/.test(name))) {
    const [own, text] = [moduleOf(file), readFileSync(join(source, file), 'utf8').replace(/ as \w+/g, '')]
    const written = [...text.matchAll(/\b(?:crate|super)::[\w:]*(?:\{[^;]*\}(?=;))?/g)]
    for (const path of written.flatMap(([found]) => expand(found.replace(/\s/g, '')))) {
      const names = path.split('::')
      const ups = names.lastIndexOf('super') + 1
      const target = ups > 0 ? [...own.slice(0, -ups), ...names.slice(ups)] : names.slice(1)
      const depth = own.findIndex((name, index) => name !== target[index]) + 1
      const [from, to] = [own.slice(0, depth).join('::'), target.slice(0, depth).join('::')]
      if (depth > 0 && target.length >= depth && modules.has(to))
        imports.set(from, (imports.get(from) ?? new Set()).add(to))
    }
  }
  return imports
}

for (const crate of readdirSync(join(root, 'crates'))) {
  const [imports, done] = [importsIn(join(root, 'crates', crate, 'src')), new Set()]
  const visit = (/** @type {string} */ module, /** @type {string[]} */ trail) => {
    if (trail.includes(module)) {
      console.error(`crates/${crate}: ${[...trail.slice(trail.indexOf(module)), module].join(' → ')}`)
      process.exitCode = 1
    } else if (!done.has(module)) {
      done.add(module)
      for (const next of imports.get(module) ?? []) visit(next, [...trail, module])
    }
  }
  for (const module of imports.keys()) visit(module, [])
}
