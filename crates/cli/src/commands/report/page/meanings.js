// What outcomes and figures mean, for a reader who has never used the command.

import { overview } from './data.js'
import { word } from './format.js'
import { html, nothing } from './vendor/lit-html.min.js'
import { prose } from './widgets.js'

/** @type {Record<string, [english: string, chinese: string]>} */
const MEANINGS = {
  green: ['It finished, and the build passed on the code as it was left.', '已结束，最终的代码通过了构建。'],
  done: [
    'It finished, but no build shows whether the final code works.',
    '已结束，但没有构建能说明最终的代码是否可用。',
  ],
  red: ['It finished, and left a build that fails.', '已结束，但构建仍然失败。'],
  failed: ['An error ended it before the work was finished.', '工作尚未完成就因错误而结束。'],
  aborted: ['It was interrupted before the work was finished.', '工作尚未完成就被中断。'],
  dead: ['Its process went away in the middle of the work.', '进程在工作途中消失。'],
  stopped: ['It reached a limit that was set for it.', '达到了设定的限额。'],
  stuck: ['It is still open, but is making no progress.', '仍未结束，但没有进展。'],
  running: ['It was still at work when this page was written.', '生成此页面时仍在工作。'],
  cost: [
    "What the tokens cost at the provider's published prices, even on a subscription.",
    '按服务商公开价格计算的费用，订阅用户也照此计算。',
  ],
  saving: ['An estimate of what a change of setting or instructions would save.', '改动设置或指令后估计能省下的费用。'],
  perGreen: ['What the other runs cost is counted too.', '其余运行的费用也计算在内。'],
  tokens: [
    'Pieces of text read and written. Those from the cache cost less.',
    '模型读写的文本单位，命中缓存的更便宜。',
  ],
  merits: [
    'Only runs that built count, each for the model or provider on which it spent most. "When slow" is the wait for the first token that one request in twenty exceeds.',
    '只统计有构建的运行，每次运行计入其花费最多的模型或提供商。“较慢时”指每二十次请求中有一次会超过的首 token 等待时间。',
  ],
  time: ['A step is one request to the model, with its tool calls.', '一步是对模型的一次请求及其工具调用。'],
}

/** @type {(key: string) => string | undefined} */
export const meaning = (key) => MEANINGS[key] && word(...MEANINGS[key])

export function withoutMessages() {
  const notice = word(
    'Error messages, file names and commands are left out of this page. `--with-text` adds them.',
    '此页面不含错误信息、文件名和命令，加上 `--with-text` 即可包含。',
  )
  return overview().withText ? nothing : html`<p class="note wide without-messages">${prose(notice)}</p>`
}
