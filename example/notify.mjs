// Posts the plugin's notices to a Feishu, DingTalk, WeCom or Slack webhook. Copy it anywhere, and set
//
//   "notify": ["node", "/path/to/notify.mjs", "feishu"]
//
// NOTIFY_WEBHOOK holds the address, which is a secret and so stays out of the options. NOTIFY_SECRET holds the signing
// secret, if your Feishu or DingTalk robot has one. Names of events after the service's choose what is posted.

import { createHmac } from 'node:crypto'
import { json } from 'node:stream/consumers'

const [service = '', ...events] = process.argv.slice(2)
const { NOTIFY_WEBHOOK: address, NOTIFY_SECRET: secret } = process.env

/** @type {(key: string, message: string) => string} */
const sign = (key, message) => createHmac('sha256', key).update(message).digest('base64')

/**
 * A notice quotes the job's output, in which a tag such as `<!channel>` or `<at user_id="all">` must stay text.
 * @type {Record<string, (text: string, url: URL) => object>}
 */
const BODIES = {
  feishu(text) {
    const timestamp = String(Math.floor(Date.now() / 1000))
    const signature = secret ? { timestamp, sign: sign(`${timestamp}\n${secret}`, '') } : {}
    return { ...signature, msg_type: 'text', content: { text: text.replaceAll('<', '＜') } }
  },
  dingtalk(text, url) {
    if (secret) {
      const timestamp = String(Date.now())
      url.searchParams.set('timestamp', timestamp)
      url.searchParams.set('sign', sign(secret, `${timestamp}\n${secret}`))
    }
    return { msgtype: 'text', text: { content: text } }
  },
  wecom: (text) => ({ msgtype: 'text', text: { content: text.replaceAll('<', '＜') } }),
  slack: (text) => ({ text: text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;') }),
}

async function post() {
  const compose = Object.hasOwn(BODIES, service) ? BODIES[service] : undefined
  if (!compose) throw new Error(`name one of ${Object.keys(BODIES).join(', ')}`)
  if (!address) throw new Error("set NOTIFY_WEBHOOK to the webhook's address")
  const notice = /** @type {{ event: string, text: string }} */ (await json(process.stdin))
  if (events.length > 0 && !events.includes(notice.event)) return
  const url = new URL(address)
  const body = JSON.stringify(compose(notice.text, url))
  const headers = { 'content-type': 'application/json' }
  const response = await fetch(url, { method: 'POST', headers, body, signal: AbortSignal.timeout(20_000) })
  const answer = await response.text()
  // All but Slack answer 200 to a message that they refuse.
  if (!response.ok || /"(?:errcode|code)":\s*-?[1-9]/.test(answer))
    throw new Error(`${service} answered ${response.status}: ${answer}`)
}

await post().catch((error) => {
  console.error(`notify: ${error.message}${error.cause ? ` (${error.cause.message})` : ''}`)
  process.exitCode = 1
})
