// The real Codex, Claude Code and pi. Every `ask` and `import` also holds all five kinds of token to the model's ledger.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'

import { AGENTS } from './agents.mjs'
import { Scene } from './scene.mjs'

const verdicts = ({ builds }) => builds.map(({ tool, result }) => `${tool} ${result}`)
const compactions = ({ steps }) => steps.filter(({ kind }) => kind === 'compaction')

for (const agent of AGENTS) {
  const scene = (name, play) => test(name, async (context) => play(await Scene.start(context, agent)))
  // The output is spelled so that only the result holds it, not the call.
  const anyTool = agent.shell('printf "tool-%s" ran')

  async function compact(s, words) {
    if (agent.compactingPrompt) return s.ask(agent.compactingPrompt, [], words)
    return s.ask('Fill the context', [anyTool, { ...anyTool, tokens: { cacheRead: 190_000 } }], words)
  }

  describe(agent.name, () => {
    scene('a green build and then a red one', async (s) => {
      const { error, sessionStatus } = await s.ask('Build it', [
        agent.shell('./gradlew build'),
        agent.shell('./gradlew test'),
      ])
      assert.deepEqual([error, sessionStatus], ['none', 'attributed-stream-json'])
      const [run] = await s.import('builds')
      assert.deepEqual(
        [run.status, run.header.title, run.totals.steps, run.totals.toolCalls, verdicts(run)],
        ['completed', 'Build it', 3, 2, ['gradle success', 'gradle failed']],
      )
      assert.equal((await s.command.run('check', '--require-green-build')).code, 1)
      assert.equal((await s.command.run('check', '--max-tokens', '1M')).code, 0)
    })

    scene('a resumed session and its fork each pay for their own work', async (s) => {
      const { id } = await s.ask('Begin here', [anyTool])
      await s.ask('Go on', [], agent.resume(id))
      const { tokens } = await s.ask('Try another way', [], agent.fork(id))
      await s.ask('Go further', [], agent.resume(id))
      const [origin, fork] = await s.import('fork')
      assert.deepEqual([origin.totals.rounds, origin.header.forked], [3, false])
      assert.deepEqual([fork.totals.rounds, fork.header.forkedFrom, fork.totals.tokens], [1, id, tokens])
    })

    scene('a compaction is a step with its own tokens, in a fork too', async (s) => {
      const { id } = await s.ask('Begin here', [anyTool])
      await compact(s, agent.resume(id))
      await s.ask('Go on', [anyTool], agent.resume(id))
      await compact(s, agent.fork(id))
      const runs = await s.import('compaction')
      for (const run of runs) {
        assert.deepEqual([run.status, run.totals.unreportedSteps, compactions(run).length], ['completed', 0, 1])
        assert.ok(compactions(run)[0].tokens.total > 0)
      }
      assert.equal(runs.length, 2)
    })

    scene('an API error fails the run', async (s) => {
      const { error } = await s.ask('Fail now', [anyTool, ...Array.from({ length: 10 }, () => ({ status: 400 }))])
      const [{ status, failures }] = await s.import('error')
      assert.deepEqual([error, status, failures.map(({ kind }) => kind)], ['provider-error', 'failed', ['step-error']])
    })

    scene('a killed run is aborted, and passes no limit on spend', async (s) => {
      const { id } = await s.ask('Hang now', [anyTool, { hangs: true }])
      const [killed] = await s.import('kill', { isBilled: agent.name === 'pi' })
      const { breaches } = JSON.parse((await s.command.run('check', '--max-tokens', '1M', '--json')).out)
      assert.deepEqual([killed.status, breaches.map(({ check }) => check)], ['aborted', ['status', 'max-tokens']])

      await s.ask('Go on', [], agent.resume(id))
      const [{ rounds }] = await s.import(null, { isBilled: agent.name === 'pi' })
      // pi leaves no sign of a kill between two prompts.
      assert.deepEqual(
        rounds.map(({ status }) => status),
        [agent.name === 'pi' ? 'completed' : 'aborted', 'completed'],
      )
    })

    scene('the command that `summary` prints goes on with a killed run', async (s) => {
      await s.ask('Hang now', [anyTool, { hangs: true }])
      await s.import(null, { isBilled: false })
      const [{ resume }] = (await s.command.json('summary')).latest
      s.model.scripts.set('Go on', [])
      await s.shell(resume)
      const [{ status, totals }] = await s.import(null, { isBilled: false })
      assert.deepEqual([status, totals.rounds], ['completed', 2])
    })

    scene('with no session file, the tokens come from the output', async (s) => {
      const { sessionRef, sessionStatus } = await s.ask('Leave no file', [anyTool], agent.withoutFile)
      assert.deepEqual([sessionRef, sessionStatus], [null, 'attributed-stream-json'])
    })

    if (agent.forbidden)
      scene('a subagent that was not allowed to write leaves a job that needs a look', async (s) => {
        s.model.scripts.set('Write it', [agent.forbidden])
        await s.ask('Hand it over', agent.delegate('Write it'))
        await s.import()
        const [{ outcome, needsLook, reason }] = (await s.command.json('summary')).latest
        assert.deepEqual([outcome, needsLook], ['done', true])
        assert.match(reason, /^a permission was refused \(Write: .*Index\.ets/)
      })

    if (agent.inFolder)
      scene('a session is found in the folder that the command line names', async (s) => {
        assert.match((await s.ask('Keep it here', [anyTool], agent.inFolder('kept'))).sessionRef, /app.kept./)
      })

    if (agent.inBackground)
      scene('a build that outlives its call has its verdict and its time', async (s) => {
        await s.ask('Build it', agent.inBackground('./gradlew test 2'))
        const [run] = await s.import('background')
        assert.deepEqual(verdicts(run), ['gradle failed'])
        assert.ok(run.builds[0].durationMs >= 1000)
      })

    if (agent.delegate)
      scene('a subagent is linked to its call, and counts once though the session is forked', async (s) => {
        s.model.scripts.set('Look around', [agent.shell('./gradlew build')])
        const { id } = await s.ask('Hand it over', agent.delegate('Look around'))
        await s.ask('Try another way', [], agent.fork(id))
        const [run, fork] = await s.import('subagent')
        assert.deepEqual(
          [
            run.subagents.map(({ sessionId, status, steps }) => [sessionId, status, steps.length]),
            verdicts(run),
            fork.subagents,
          ],
          [[[run.steps[0].tools[0].subagentId, 'completed', 2]], ['gradle success'], []],
        )
      })
  })
}
