// What a long job writes, at its real pace. The largest session needs some 20 minutes to show a whole pause.

import { megabytes, probeAside, row, show } from '../measure.mjs'

const SIZES = [300, 1000, 10_000]

export async function rate() {
  const results = await Promise.all(SIZES.map((size) => probeAside('Node', ['disk-rate', size])))
  for (const [index, result] of results.entries()) {
    const size = `${show(SIZES[index])} steps`
    const cycle = `${megabytes(result.snapshotBytes)} every ${show(result.pauseSeconds)} s`
    row(`${size}: GB written an hour`, cycle, result.bytesPerHour / 1e9, 0.3)
  }
}
