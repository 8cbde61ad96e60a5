// What lets us run inside a host: its data has no trusted shape, and no error of ours may reach it.

/** Events come from outside and are checked in Rust, so here they have no shape. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Loose = any

/** Runs `work`, and gives `undefined` if it throws. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}

/** All hooks return this one promise, since making a new one costs about as much as handling a delta. */
const DONE = Promise.resolve()

/** Wraps `hook` so that it never throws, whatever the host passes to it. */
export function guarded(hook: (input: Loose, output: Loose) => void): (input: Loose, output: Loose) => Promise<void> {
  return (input, output) => {
    try {
      hook(input, output)
    } catch {
      // The hook's data was not what this host generation sends.
    }
    return DONE
  }
}

/** What the addon needs to tell which host this is, and which release. */
export const hostStart = (): string[] => [process.execPath, ...process.execArgv]
