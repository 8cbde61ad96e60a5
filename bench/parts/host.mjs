// What the plugin costs opencode's process and its thread, at a real model's pace, beside opencode-telemetry.

import { median, probeAside, row, show } from '../measure.mjs'

const NAMES = ['ours', 'telemetry', 'empty']
const [STEPS, PACE_MS, COPIES] = [20, 20, 3]

export async function host() {
  // The probes mostly wait, so all run at the same time and meet the same noise.
  const copiesOf = (name) =>
    Promise.all(Array.from({ length: COPIES }, () => probeAside('Bun', ['paced', name, STEPS, PACE_MS])))
  const results = await Promise.all(NAMES.map(copiesOf))
  for (const [measure, key, limit] of [
    ["The whole process's CPU", 'cpuMs', 1.15],
    ["The host thread's time in the plugin", 'hostMs', 1.5],
    ["The host thread's CPU, the stand-in's own work included", 'threadCpuMs'],
  ]) {
    const figures = results.map((copies) => median(copies.map((copy) => copy[key])))
    const named = NAMES.map((name, index) => `${name} ${show(figures[index])}`)
    row(`${measure}, per step, over telemetry's`, `${named.join(', ')} ms`, figures[0] / figures[1], limit)
  }
}
