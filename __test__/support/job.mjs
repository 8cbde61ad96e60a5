// A made-up porting job with all that a page can show: builds, failures, retries, permissions, subagents, lost caches.

import { Conversation } from './conversation.mjs'
import { Recording } from './recording.mjs'

export const BUILD = ['bash', { command: 'hvigorw assembleHap' }]
export const GREEN = [...BUILD, '> hvigor BUILD SUCCESSFUL in 4 s 500 ms', 0]
export const red = (code = 10505001, message = "Cannot find name 'router'.") => [
  ...BUILD,
  `1 ERROR: ${code} ArkTS Compiler Error\nError Message: ${message} At File: entry/Index.ets:4:10\n` +
    'COMPILE RESULT:FAIL {ERROR:2}\n> hvigor ERROR: BUILD FAILED in 2 s 300 ms',
  1,
]

export class Job extends Conversation {
  #reads = 0

  /** Each reading of its clock takes `pace` milliseconds, from `start`. Its subagents share its `time`. */
  constructor(id, { start = Date.now() - 86_400_000, pace = 700, time = { now: start }, ...options } = {}) {
    super(id, { ...options, clock: () => (time.now += pace) })
    Object.assign(this, { time, options: { ...options, pace, time } })
  }

  /** Records `groups` of events, each as arriving at the job's own time. */
  record(options, ...groups) {
    const recording = new Recording(options)
    for (const group of groups) for (const event of group) recording.runtime.event({ event, at: this.time.now })
    // One flush waits only so long, and a long job takes longer on a busy machine.
    for (let tries = 0; tries < 20; tries++) if (recording.runtime.flush()) return recording
    throw new Error(`${this.session.id} was not saved`)
  }

  /** A step with a call that no other repeats. */
  read(bytes = 400) {
    const name = `Page${++this.#reads}.kt`
    return this.step('read', { filePath: `app/${name}` }, `// ${name}\n`.padEnd(bytes, 'val title = "x"\n'))
  }

  *reads(count, bytes) {
    for (let done = 0; done < count; done++) yield* this.read(bytes)
  }

  *cold() {
    this.cached = 0
    yield* this.read()
  }

  *compaction() {
    yield* changed(this.step(), ({ info }) => info && (info.summary = true))
    Object.assign(this, { context: 10_000, cached: 8000 })
  }

  /** A step that is then reverted. */
  *undone() {
    let messageID
    yield* changed(this.read(), ({ info }) => (messageID ??= info.id))
    yield this.session.event('message.removed', { messageID })
  }

  *as(agent, events) {
    yield* changed(events, ({ info }) => info?.role && (info.agent = agent))
  }

  *retried(message) {
    const events = this.read()
    yield events.next().value
    const status = { type: 'retry', attempt: 1, next: this.session.clock(), message }
    yield this.session.event('session.status', { status })
    yield* events
  }

  /** Without `reply`, the step stays waiting. */
  *asks(command, reply) {
    for (const event of this.step('bash', { command }, 'done')) {
      yield event
      const { part } = event.properties
      if (part?.state?.status !== 'running' || part.state.metadata) continue
      const [id, tool] = [this.session.fresh('per'), { messageID: part.messageID, callID: part.callID }]
      yield this.session.event('permission.asked', { id, permission: 'bash', patterns: [command], tool })
      if (!reply) return
      this.time.now += 20_000
      yield this.session.event('permission.replied', { requestID: id, reply })
    }
  }

  *fails(message) {
    const error = { name: 'APIError', data: { message } }
    yield* changed(this.step(), ({ info }) => info?.time.completed && (info.error = error))
    yield* this.session.idle()
  }

  /** The session goes idle in the middle of a step. */
  *breaksOff() {
    yield this.read().next().value
    yield* this.session.idle()
  }

  /** A subagent that reads `count` files. */
  *delegates(prompt, title, count = 1) {
    const child = new Job(this.session.fresh('ses'), { ...this.options, title, parentID: this.session.id })
    for (const event of this.step('task', { subagent_type: 'general', prompt }, `Finished: ${title}`)) {
      const { state } = event.properties.part ?? {}
      if (state?.metadata) state.metadata.sessionId = child.session.id
      yield event
      if (state?.status !== 'running' || !state.metadata) continue
      for (const events of [child.begin(prompt), child.reads(count), child.end()]) yield* child.as('general', events)
    }
  }

  /** `count` steps of ordinary work: a build in every ten, a failing call in every 25, and a compaction when due. */
  *work(count) {
    for (let step = 1; step <= count; step++) {
      if (this.context > 170_000) yield* this.compaction()
      else if (step % 10 === 0) yield* this.step(...(step % 30 === 0 ? GREEN : red(10505001 + (step % 7))))
      else if (step % 25 === 0) yield* this.step('read', { filePath: `missing-${step}.kt` })
      else if (step % 97 === 0) yield* this.cold()
      else if (step % 3 === 0)
        yield* this.step('edit', { filePath: 'entry/Index.ets', newString: `${step}` }, 'Edited.')
      else yield* this.read(400 + ((step * 7919) % 5000))
    }
  }
}

function* changed(events, change) {
  for (const event of events) {
    change(event.properties)
    yield event
  }
}
