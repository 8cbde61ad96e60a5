// One measurement, in a process of its own, on Node or Bun: `probe.mjs NAME ARGUMENT…` prints its figures as JSON.

import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'

import { dirsIn, readJson, until } from '../__test__/support/files.mjs'
import { contenders } from './contenders.mjs'
import { events, SYSTEM_PROMPT } from './workload.mjs'

const directory = process.cwd()
const dirs = dirsIn(directory)
/** @type {(folder: string) => number} */
const bytesIn = (folder) => readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)
const snapshotPath = () =>
  join(
    dirs.metricsDir,
    readdirSync(dirs.metricsDir).find((file) => file.endsWith('.json')),
  )
const readSnapshot = () => readJson(snapshotPath())
const openRuntime = async () => (await import('../dist/api.js')).createMetricsRuntime({ dirs })
/** @type {(key: string) => number} */
const memory = (key) =>
  Number(new RegExp(`${key}:\\s*(\\d+)`).exec(readFileSync('/proc/self/status', 'utf8'))[1]) * 1024

/** The hooks that the host calls beside an event. */
function* hookCalls(event) {
  const { info, part, sessionID } = event.properties
  const call = part?.tool && { tool: part.tool, sessionID, callID: part.callID, args: part.state.input }
  if (part?.state?.status === 'running' && !part.state.metadata)
    yield ['tool.execute.before', call, { args: call.args }]
  if (part?.state?.status === 'completed') yield ['tool.execute.after', call, part.state]
  yield ['event', { event }]
  if (info?.role === 'assistant' && !info.finish) {
    const model = { providerID: 'mock', id: 'alpha' }
    yield ['experimental.chat.system.transform', { sessionID, model }, { system: [SYSTEM_PROMPT] }]
    yield ['chat.params', { sessionID, model, agent: 'build' }, {}]
  }
}

/** @type {(hook: string, event: any) => 'deltas' | 'events' | 'hooks'} */
function kindOf(hook, event) {
  if (hook !== 'event') return 'hooks'
  return event.type === 'message.part.delta' ? 'deltas' : 'events'
}

/** @type {Record<string, (...words: string[]) => Promise<object>>} */
const probes = {
  async start() {
    const began = performance.now()
    await contenders.ours(directory)
    return { ms: performance.now() - began }
  },

  /** One event per millisecond. A plugin's timers run on the host's thread too, so they count as calls. */
  async paced(name, steps) {
    const [calls, plainTimeout] = [{ deltas: [], timers: [], events: [], hooks: [] }, setTimeout]
    const timed = (work) => () => {
      const began = performance.now()
      work()
      calls.timers.push(performance.now() - began)
    }
    globalThis.setTimeout = (work, ms) => plainTimeout(timed(work), ms)
    const hooks = await contenders[name](directory)
    for (const event of events('ses_paced', Number(steps), directory)) {
      await new Promise((resolve) => plainTimeout(resolve, 1))
      for (const [hook, input, output] of hookCalls(event)) {
        if (!hooks[hook]) continue
        const times = calls[kindOf(hook, event)]
        const began = performance.now()
        await hooks[hook](input, output)
        times.push(performance.now() - began)
      }
    }
    const all = Object.values(calls)
      .flat()
      .toSorted((left, right) => left - right)
    const perStep = (times) => times.reduce((sum, ms) => sum + ms, 0) / steps
    const profile = Object.fromEntries(Object.entries(calls).map(([kind, times]) => [kind, perStep(times)]))
    await hooks.dispose?.()
    return { ...profile, msPerStep: perStep(all), p999: all[Math.floor(all.length * 0.999)] }
  },

  async unpaced(name, steps) {
    const runtime = name === 'ours' ? await openRuntime() : await contenders[name](directory)
    // The runtime's own heap grows to its working size here, before the baseline is taken.
    for (const event of events('ses_warm', 1000)) JSON.stringify(event)
    const [before, began] = [memory('VmRSS'), performance.now()]
    let count = 0
    for (const event of events('ses_unpaced', Number(steps))) {
      runtime.event({ event })
      count++
    }
    for (let attempt = 0; runtime.flush?.() === false; attempt++) if (attempt > 20) throw new Error('the flush failed')
    const [ms, growth] = [performance.now() - began, memory('VmHWM') - before]
    if (name !== 'ours') return { perSecond: (count / ms) * 1000, logBytes: bytesIn(directory) }
    const { totals, diagnostics } = readSnapshot()
    if (totals.steps !== Number(steps) || diagnostics.droppedEvents > 0)
      throw new Error(`${totals.steps} steps, ${diagnostics.droppedEvents} events dropped`)
    return {
      ms,
      growth,
      perSecond: (count / ms) * 1000,
      logBytes: bytesIn(dirs.eventsDir),
      snapshotBytes: statSync(snapshotPath()).size,
    }
  },

  /**
   * Memory, open files and our threads, once all is quiet, before and after 1,000 finished sessions. As many come
   * first, because V8's young generation grows for up to 750 of them, even under an empty hook.
   */
  async longLived() {
    const hooks = await contenders.ours(directory)
    const threads = () =>
      readdirSync('/proc/self/task').filter((task) =>
        readFileSync(`/proc/self/task/${task}/comm`, 'utf8').startsWith('metrics-'),
      ).length
    const marks = {}
    for (let session = 1; session <= 2000; session++) {
      for (const event of events(`ses_${session}`, 10, directory)) hooks.event({ event })
      await delay(5)
      if (session % 1000 !== 0) continue
      await until(() => threads() === 0)
      await delay(1000)
      globalThis.gc?.()
      globalThis.Bun?.gc(true)
      marks[session] = { memory: memory('VmRSS'), files: readdirSync('/proc/self/fd').length, threads: threads() }
    }
    return { early: marks[1000], late: marks[2000] }
  },

  /** From a prompt, and from a later idle, until the snapshot has the count of lines. */
  async scan() {
    const runtime = await openRuntime()
    const stream = [...events('ses_scan', 20, directory)].filter(({ type }) => type !== 'message.part.delta')
    const timeOf = (part) => {
      const began = performance.now()
      for (const event of part) runtime.event({ event })
      runtime.flush()
      return performance.now() - began
    }
    const idle = stream.findIndex(({ type }) => type === 'session.idle')
    const [cold, warm] = [timeOf(stream.slice(0, 4)), timeOf(stream.slice(4, idle + 1))]
    return { cold, warm, lines: readSnapshot().codeStats.businessCodeLines }
  },

  /** The command runs in this process, so that its peak memory can be read. */
  async import(transcript) {
    process.argv.splice(2, Infinity, 'import', transcript, '--metrics-dir', dirs.metricsDir)
    const began = performance.now()
    await import('../dist/cli.js')
    return { ms: performance.now() - began, peak: memory('VmHWM'), steps: readSnapshot().totals.steps }
  },
}

console.log(JSON.stringify(await probes[process.argv[2]](...process.argv.slice(3))))
process.exit()
