import { dirs, memory, readSnapshot } from './support.mjs'

/** The command runs in this process, so that its peak memory can be read. */
export default async function (transcript) {
  process.argv.splice(2, Infinity, 'import', transcript, '--metrics-dir', dirs.metricsDir)
  const began = performance.now()
  await import('../../dist/cli.js')
  return { ms: performance.now() - began, peak: memory('VmHWM'), steps: readSnapshot().totals.steps }
}
