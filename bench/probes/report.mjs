import { memory } from './support.mjs'

/** The command runs in this process, so that its peak memory can be read. */
export default async function (metricsDir, path, maxSize) {
  process.argv.splice(2, Infinity, 'report', '--all', '--metrics-dir', metricsDir, '-o', path, '--max-size', maxSize)
  await import('../../dist/cli.js')
  return { peak: memory('VmHWM') }
}
