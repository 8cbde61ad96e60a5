// Writes the files that follow from the Rust source and package.json. With --check it only reports stale ones.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { compile } from 'json-schema-to-typescript'
import { platforms } from './platforms.mjs'
import { readJson, root, run } from './shell.mjs'

/** @type {(value: unknown) => string} */
const json = (value) => `${JSON.stringify(value, null, 2)}\n`

/** @type {(schemaText: string) => any} */
const parseSchema = (schemaText) =>
  // A reference with a description beside it would become a type of its own.
  JSON.parse(schemaText, (_, value) => (value?.allOf?.length === 1 ? value.allOf[0] : value))

/** @type {(parsedSchema: object, name: string) => Promise<string>} */
const typesOf = (parsedSchema, name) =>
  compile({ ...parsedSchema, title: name }, name, {
    bannerComment: '// Generated from the Rust types by `npm run generate`.',
    additionalProperties: false,
    style: readJson('.prettierrc.json'),
  })

const schema = run(process.execPath, ['dist/cli.js', 'schema'], { capture: true })
const snapshot = parseSchema(schema)
snapshot.properties.state.tsType = snapshot.definitions.ToolCall.properties.input.tsType = 'unknown'
// An example is built with the tests' features, so this shares its dependencies with `cargo test`.
const page = parseSchema(run('cargo', ['run', '--quiet', '--locked', '--example', 'page-schema'], { capture: true }))

const addonTypes = join(root, 'target', 'napi', 'index.d.ts')
/** @type {Record<string, string>} */
const files = {
  // Only a release build writes these.
  ...(existsSync(addonTypes) && { 'index.d.ts': readFileSync(addonTypes, 'utf8') }),
  'schema/snapshot.schema.json': schema,
  'src/js/snapshot.ts': await typesOf(snapshot, 'MetricsOutput'),
  'crates/cli/src/commands/report/page/embedded.d.ts': await typesOf(page, 'Embedded'),
  ...Object.fromEntries(platforms.map(({ name, manifest }) => [`npm/${name}/package.json`, json(manifest)])),
}

for (const [name, content] of Object.entries(files)) {
  const path = join(root, name)
  if (existsSync(path) && readFileSync(path, 'utf8') === content) continue
  if (process.argv.includes('--check')) {
    console.error(`${name} is stale: run \`npm run generate\``)
    process.exitCode = 1
  } else {
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, content)
  }
}
