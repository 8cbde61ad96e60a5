// The browsers that are installed, kept off the network.

import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'

const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name))
const find = (variable, names) => process.env[variable] ?? names.flatMap(onPath).find(existsSync)

export const CHROMIUM = {
  name: 'Chromium',
  path: find('CHROMIUM', ['chromium', 'chromium-browser', 'google-chrome']),
  async launch() {
    const { chromium } = await import('playwright-core')
    const args = ['--disable-background-networking', '--disable-component-update', '--disable-quic']
    return chromium.launch({ executablePath: this.path, args })
  },
}

export const FIREFOX = {
  name: 'Firefox',
  path: find('FIREFOX', ['firefox-esr', 'firefox']),
  async launch() {
    const { firefox } = await import('playwright-core')
    // This channel drives an ordinary Firefox, over WebDriver BiDi, with a profile that turns its services off.
    // Playwright is pinned: from 1.65 on it sends `emulation.setMediaFeaturesOverride`, which Firefox ESR 153 lacks.
    return firefox.launch({ executablePath: this.path, channel: 'moz-firefox' })
  },
}
