// A short scripted port of an Android app to HarmonyOS, for the demo and the tests: a plan, a subagent, a failing
// read, a migration tool, and a build that fails until its cause is fixed.

import { join } from 'node:path'

import { root, writeFiles } from './files.mjs'
import { Scene } from './host.mjs'

export const PAGE = 'entry/src/main/ets/pages/Index.ets'
export const page = (type) => `@Entry\n@Component\nstruct Index {\n  notes: ${type} = []\n  build() {}\n}\n`

const HVIGOR = `
const isBroken = require('node:fs').readFileSync('${PAGE}', 'utf8').includes('any')
console.log('> hvigor Finished :entry:default@PreBuild... after 120 ms')
if (isBroken) {
  console.log('> hvigor ERROR: Failed :entry:default@CompileArkTS...')
  console.log('1 ERROR: 10605008 ArkTS Compiler Error')
  console.log('Error Message: Use explicit types instead of "any". At File: ${PAGE}:4:10')
  console.log('COMPILE RESULT:FAIL {ERROR:2}')
  console.log('> hvigor ERROR: BUILD FAILED in 2 s 300 ms')
} else {
  console.log('> hvigor Finished :entry:default@CompileArkTS... after 3 s 80 ms')
  console.log('> hvigor BUILD SUCCESSFUL in 4 s 500 ms')
}
setTimeout(() => (process.exitCode = Number(isBroken)), 400)
`

export const HARMONYOS = {
  'AppScope/app.json5': '{}',
  'hvigorw.js': HVIGOR,
  'entry/src/main/ets/model/Note.ets': 'export class Note {\n  text: string = ""\n}',
}
const ANDROID = {
  'settings.gradle': "include ':app'\n",
  'app/src/main/AndroidManifest.xml': '<manifest/>\n',
  'app/src/main/java/notes/NoteList.kt': 'package notes\n\nclass NoteList {\n  val notes = listOf<String>()\n}\n',
}

export const PROMPT = 'PLAY:port Port the note list to HarmonyOS 把笔记列表迁移到鸿蒙'

export async function startMigration(host, options = {}) {
  const plays = {}
  const config = {
    permission: { external_directory: 'allow' },
    mcp: {
      droid2hmos: { type: 'local', command: [process.execPath, join(root, '__test__/support/droid2hmos-server.mjs')] },
    },
    ...(host.isV2 && { experimental: { todo: true } }),
    ...options.config,
  }
  const scene = await Scene.start(host, plays, { ...options, config, files: { ...HARMONYOS, ...options.files } })
  const android = writeFiles(join(scene.project, '..', 'android'), ANDROID)
  const convert = (mode) =>
    host.isV2
      ? ['execute', { code: `return await tools.droid2hmos.convert({ mode: '${mode}' })` }]
      : ['droid2hmos_convert', { mode }]
  const plan = (status) => [
    'todowrite',
    {
      todos: [
        { content: 'Read the Android app', status: 'completed', priority: 'high' },
        { content: 'Port the list', status, priority: 'high' },
      ],
    },
  ]
  const build = host.shell('node hvigorw.js assembleHap')
  plays.port = [
    {
      delayMs: 600,
      reasoning: 'Look at the source first.',
      text: 'I will study the Android app.',
      calls: [plan('pending'), host.subagent('general', 'PLAY:study')],
    },
    { delayMs: 200, calls: [convert('failed')] },
    { delayMs: 200, calls: [convert('ok')] },
    { delayMs: 300, text: 'Writing the page.', calls: [host.write(join(scene.project, PAGE), page('any'))] },
    { delayMs: 200, calls: [build] },
    {
      delayMs: 300,
      reasoning: 'ArkTS forbids any.',
      text: 'Fixing the type 修复类型错误.',
      calls: [host.write(join(scene.project, PAGE), page('string[]'))],
    },
    { delayMs: 200, calls: [build, plan('completed')] },
    { delayMs: 200, text: 'The note list is ported and builds.' },
  ]
  plays.study = [
    {
      delayMs: 300,
      calls: [
        host.read(join(android, 'app/src/main/java/notes/NoteList.kt')),
        host.read(join(scene.project, 'missing.md')),
      ],
    },
    { delayMs: 300, text: 'One screen with a RecyclerView.' },
  ]
  return scene
}
