// The plugin's entry under stand-in hosts, for orders of events that a real one can't be made to produce.

import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { test } from 'node:test'

import plugin from '../dist/plugin.js'
import { Session } from './support/events.mjs'
import { dirsIn, readJson, scratchFolder, until } from './support/files.mjs'

const model = { providerID: 'mock', id: 'alpha' }

async function load(options) {
  const said = []
  const hooks = await plugin.server(
    { directory: scratchFolder(), client: { app: { log: ({ body }) => said.push(body.message) } } },
    options,
  )
  const send = async (events) => {
    for (const event of events) await hooks.event({ event })
  }
  return { hooks, said, send }
}

test('two 1.x instances in one process hear the same events, and events may follow dispose', async () => {
  const [dirs, session] = [dirsIn(scratchFolder()), new Session('shared')]
  const instances = [await load({ dirs }), await load({ dirs })]
  for (const event of session.round('one', { deltas: ['a', 'b'] }))
    for (const { send } of instances) await send([event])
  for (const { hooks } of instances) await hooks.dispose()
  assert.deepEqual(
    readJson(dirs.metricsDir, 'shared.json').steps.map(({ text, cost }) => [text, cost]),
    [['ab', 0.25]],
  )
  await instances[0].send(session.round('late'))
  await until(() => readJson(dirs.metricsDir, 'shared.json').totals.cost === 0.5)
})

test("a title's system prompt, racing with the agent's, is not kept", async () => {
  const [dirs, session] = [dirsIn(scratchFolder()), new Session('racing')]
  const { hooks, send } = await load({ dirs })
  await send(session.prompt('go'))
  for (const text of ['You are the agent', 'You are a title generator'])
    await hooks['experimental.chat.system.transform']({ sessionID: 'racing', model }, { system: [text] })
  for (const agent of ['build', 'title']) await hooks['chat.params']({ sessionID: 'racing', agent, model })
  await hooks.dispose()
  assert.deepEqual(readJson(dirs.metricsDir, 'racing.json').systemPrompts, { 'mock/alpha': 'You are the agent' })
})

test('no hook throws or rejects, and a bad option is told to the host and kept in diagnostics', async () => {
  const dirs = dirsIn(scratchFolder())
  const { hooks, said, send } = await load({ dirs, hangThresholdMs: 'soon' })
  for (const hook of [hooks.event, hooks['chat.params'], hooks['experimental.chat.system.transform']])
    for (const input of [undefined, null, 1, {}]) await hook(input, input)
  await send(new Session('warned').round('go'))
  await hooks.dispose()
  const warning = 'inline options: hangThresholdMs: expected milliseconds, 0 or more'
  assert.deepEqual(
    [said, readJson(dirs.metricsDir, 'warned.json').diagnostics.warnings],
    [[`[MetricsPlugin] ${warning}`], [warning]],
  )
})

test("setup does nothing under 1.x, and under 2.x records its own directory's sessions only", async () => {
  assert.equal(await plugin.setup({}), undefined)
  const [dirs, directory] = [dirsIn(scratchFolder()), scratchFolder()]
  const places = { own: directory, foreign: `${directory}-2` }
  const events = Object.keys(places).flatMap((sessionID) =>
    ['started', 'ended'].map((phase) => ({
      type: `session.step.${phase}`,
      data: { sessionID, assistantMessageID: 'm' },
    })),
  )
  const cleanUp = await plugin.setup({
    options: { dirs },
    location: { directory },
    event: { subscribe: () => events },
    session: { get: async ({ sessionID }) => ({ location: { directory: places[sessionID] } }) },
  })
  await cleanUp()
  assert.deepEqual(
    Object.keys(places).map((id) => existsSync(`${dirs.metricsDir}/${id}.json`)),
    [true, false],
  )
})
