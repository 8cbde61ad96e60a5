// The recorder's throughput, memory and start.

import { medians, megabytes, probe, row, show } from '../measure.mjs'

export function plugin() {
  for (const runtime of ['Bun', 'Node']) {
    const [short, long, logger] = medians(
      [
        ['ours', 1000],
        ['ours', 10_000],
        ['logger', 1000],
      ].map((words) => () => probe(runtime, ['unpaced', ...words])),
    )
    row(
      `${runtime}: events per second, over logger's`,
      `ours ${show(short.perSecond)}, logger ${show(logger.perSecond)}`,
      short.perSecond / logger.perSecond,
      2,
      true,
    )
    row(
      `${runtime}: time of 10,000 steps, over 1,000`,
      `${show(long.ms)} ms, ${show(short.ms)} ms`,
      long.ms / short.ms,
      12,
    )
    row(
      `${runtime}: peak memory growth, over snapshot`,
      `${megabytes(long.growth)}, ${megabytes(long.snapshotBytes)}`,
      long.growth / long.snapshotBytes,
      3,
    )
    row(
      `${runtime}: event log, over logger's`,
      `${megabytes(short.logBytes)}, ${megabytes(logger.logBytes)}`,
      short.logBytes / logger.logBytes,
      0.25,
    )
    const { early, late } = probe(runtime, ['long-lived'])
    row(
      `${runtime}: memory after 2,000 sessions, over 1,000`,
      `${megabytes(late.memory)}, ${megabytes(early.memory)}`,
      late.memory / early.memory,
      1.1,
    )
    row(
      `${runtime}: open files gained, plus our threads, when idle`,
      `${late.files} and ${early.files} files, ${late.threads} threads`,
      late.files - early.files + late.threads,
      0,
    )
    row(`${runtime}: import and start, ms`, '', medians([() => probe(runtime, ['start'])], 9)[0].ms, 15)
  }
}
