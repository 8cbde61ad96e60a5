// The demo's two nights: what the scripted model does in each job, which ports one tiny Android app.

import { HARMONYOS, PAGE, page } from '../__test__/support/migration.mjs'

const SOURCES = ['MainActivity', 'ListAdapter', 'Repository'].map((name) => `android/${name}.kt`)
const RULES = 'Port one screen at a time.\n'
const LESSON = 'ArkTS forbids `any`: name every type.\n'
/** What the job that dies is running when it is killed. */
export const ENDLESS_COMMAND = 'node wait-for-device.js'
/** Every job has these limits, and the one that runs away is stopped by them. */
export const LIMITS = { maxListCost: 5, maxFailedBuilds: 4 }
export const RUNAWAY_JOB = 'calendar'

/** @type {(count: number, line: (number: number) => string) => string} */
const lines = (count, line) => Array.from({ length: count }, (_, number) => `${line(number)}\n`).join('')

/** @type {(batch: string) => Record<string, string>} */
export const filesOf = (batch) => ({
  ...HARMONYOS,
  ...Object.fromEntries(
    SOURCES.map((path) => [path, lines(120, (n) => `fun bind${n}(row: Row) = row.show(items[${n}])`)]),
  ),
  // The change between the two nights.
  'AGENTS.md': batch === 'monday' ? RULES : RULES + LESSON,
  'docs/layout.md': lines(110, (n) => `Rule ${n}: a RecyclerView becomes a List, and each row a ListItem.`),
  'wait-for-device.js': 'setTimeout(() => {}, 60_000)',
})

/**
 * By batch, then by job: the model's turns in the main session, and in its subagent.
 * @param {(typeof import('../__test__/support/host.mjs').HOSTS)[number]} host
 * @returns {Record<string, Record<string, { port: object[], study?: object[] }>>}
 */
export function nightsOn(host) {
  const turn = (/** @type {string} */ text, /** @type {unknown[]} */ ...calls) => ({ delayMs: 100, text, calls })
  const study = turn('I will study the Android app.', ...SOURCES.map(host.read))
  const write = (/** @type {string} */ type) => turn('Writing the page.', host.write(PAGE, page(type)))
  const build = turn('Building.', host.shell('node hvigorw.js assembleHap'))
  const green = [write('string[]'), build, { text: 'The app is ported and builds.' }]
  const red = [...['any', 'any[]', 'Array<any>'].flatMap((type) => [write(type), build]), { text: 'It still fails.' }]
  const reread = turn('Let me check the layout rules.', host.read('docs/layout.md'))
  // 1.x holds AGENTS.md in its system prompt, so an edit loses the cache. On 2.x it lapses during a slow command.
  const loseTheCache = host.isV2
    ? [
        turn('Waiting for the emulator.', host.shell('node -e "setTimeout(() => {}, 3200)"')),
        { ...reread, lapse: true },
      ]
    : [turn('Noting my progress.', host.write('AGENTS.md', `${RULES}${LESSON}The list screen is done.\n`)), reread]
  return {
    monday: {
      weather: { port: [study, ...red] },
      'notes-app': { port: [study, ...green] },
    },
    tuesday: {
      weather: { port: [study, ...green] },
      gallery: { port: [study, ...red] },
      podcasts: { port: [study, write('string[]'), turn('Installing it.', host.shell(ENDLESS_COMMAND))] },
      [RUNAWAY_JOB]: { port: [study, write('any'), ...Array.from({ length: 50 }, () => build)] },
      'notes-app': {
        port: [
          turn('A subagent will map the screens.', host.subagent('explore', 'PLAY:study List the screens')),
          study,
          write('any'),
          build,
          ...loseTheCache,
          reread,
          reread,
          { ...reread, calls: [...reread.calls, host.read('docs/missing.md')] },
          ...green,
        ],
        study: [turn('Reading.', host.read(SOURCES[0])), { text: 'One screen with a RecyclerView.' }],
      },
    },
  }
}
