// Decides when a session is read: each second while it works, and never while it rests.

const PAUSE_MS = 1000
/** The recorder writes a moment after the host says that work began or ended. */
const READS_AFTER_CHANGE = 3

export type Tone = 'title' | 'plain' | 'muted' | 'good' | 'warning' | 'bad'

export interface Line {
  label: string
  text: string
  tone: Tone
}

/** Shows what `read` gives until neither it nor the host knows of any work. Returns a function that stops it sooner. */
export function follow(read: () => Promise<string>, isHostBusy: boolean, show: (lines: Line[]) => void): () => void {
  let timer: NodeJS.Timeout | undefined
  let isStopped = false
  const look = async (left: number): Promise<void> => {
    const reading: { lines: Line[]; isWorking: boolean } = JSON.parse(await read())
    if (isStopped) return
    show(reading.lines)
    if (isHostBusy || reading.isWorking || left > 0) timer = setTimeout(start, PAUSE_MS, left - 1).unref()
  }
  // Figures that can't be renewed would mislead.
  const giveUp = (): unknown => isStopped || show([])
  const start = (left: number): void =>
    void look(left)
      .catch(giveUp)
      .catch(() => {})
  start(READS_AFTER_CHANGE)
  return () => {
    isStopped = true
    clearTimeout(timer)
  }
}
