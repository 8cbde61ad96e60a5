import { memory } from './support.mjs'

/** The command runs in this process, so that its peak memory can be read. */
export default async function (metricsDir, path) {
  const words = ['export', '--all', '--format', 'csv', '--table', 'steps', '--metrics-dir', metricsDir, '-o', path]
  process.argv.splice(2, Infinity, ...words)
  const began = performance.now()
  await import('../../dist/cli.js')
  return { ms: performance.now() - began, peak: memory('VmHWM') }
}
