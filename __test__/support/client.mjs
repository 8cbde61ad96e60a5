// Drives `opencode serve` of either generation through its HTTP API.

import { until } from './files.mjs'
import { PASSWORD } from './host.mjs'

export async function serve(scene) {
  const child = scene.spawn(['serve', '--hostname', '127.0.0.1', '--port', '0'])
  const [, url] = await until(
    () => /listening on (\S+)\n/.exec(child.output),
    'the server',
    () => child.output,
  )
  return new (scene.host.isV2 ? Client2 : Client1)(url, scene, child)
}

class Client {
  constructor(url, scene, child) {
    Object.assign(this, { url, scene, child })
  }

  async call(path, body, method = body ? 'POST' : 'GET') {
    const headers = {
      authorization: `Basic ${btoa(`opencode:${PASSWORD}`)}`,
      'content-type': 'application/json',
      'x-opencode-directory': this.scene.project,
    }
    const response = await fetch(this.url + path, {
      method,
      headers,
      body: body && JSON.stringify(body),
    })
    const text = await response.text()
    if (!response.ok) throw new Error(`${path}: ${response.status} ${text}`)
    const value = text ? JSON.parse(text) : undefined
    return this.scene.host.isV2 ? value?.data : value
  }
}

class Client1 extends Client {
  /** 1.x takes the agent and the model with each prompt. */
  #chosen = {}

  create = async () => (await this.call('/session', {})).id
  prompt = (id, text) => this.call(`/session/${id}/message`, { ...this.#chosen, parts: [{ type: 'text', text }] })
  useAgent = (_, agent) => (this.#chosen.agent = agent)
  useModel = (_, modelID, variant) => Object.assign(this.#chosen, { model: { providerID: 'mock', modelID }, variant })
  deny = (id, permission) =>
    this.call(`/session/${id}`, { permission: [{ permission, pattern: '*', action: 'deny' }] }, 'PATCH')
  abort = (id) => this.call(`/session/${id}/abort`, {})
  fork = async (id) => (await this.call(`/session/${id}/fork`, {})).id
  compact = (id) => this.call(`/session/${id}/summarize`, { providerID: 'mock', modelID: 'alpha' })
  revert = (id, messageID) => this.call(`/session/${id}/revert`, { messageID })

  async permit(_, reply) {
    const [asked] = await this.call('/permission')
    await this.call(`/permission/${asked.id}/reply`, { reply })
  }

  async answer(_, label) {
    const [asked] = await this.call('/question')
    await this.call(`/question/${asked.id}/reply`, { answers: [[label]] })
  }
}

class Client2 extends Client {
  create = async (directory = this.scene.project) => (await this.call('/api/session', { location: { directory } })).id
  abort = (id) => this.call(`/api/session/${id}/interrupt`, {})
  fork = async (id) => (await this.call(`/api/session/${id}/fork`, {})).id
  wait = (id) => this.call(`/api/experimental/session/${id}/wait`, {})
  useAgent = (id, agent) => this.call(`/api/session/${id}/agent`, { agent })
  useModel = (id, model, variant) =>
    this.call(`/api/session/${id}/model`, { model: { providerID: 'mock', id: model, variant } })
  deny = (id, action) =>
    this.call(`/api/session/${id}`, { permissions: [{ action, resource: '*', effect: 'deny' }] }, 'PATCH')
  reload = () => this.call('/api/location/reload', {})

  async prompt(id, text) {
    await this.call(`/api/session/${id}/prompt`, { text })
    await this.wait(id)
  }

  async compact(id) {
    await this.call(`/api/session/${id}/compact`, {})
    await this.wait(id)
  }

  async revert(id, messageID) {
    await this.call(`/api/session/${id}/revert/stage`, { messageID })
    await this.call(`/api/session/${id}/revert/commit`, {})
  }

  async permit(id, decision) {
    const [asked] = await this.call(`/api/session/${id}/permission`)
    await this.call(`/api/session/${id}/permission/${asked.id}/reply`, { decision })
  }

  async answer(id, label) {
    const [form] = await this.call(`/api/session/${id}/form`)
    await this.call(`/api/session/${id}/form/${form.id}/reply`, { answer: { q0: label } })
  }
}
