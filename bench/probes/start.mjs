import { contenders } from '../contenders.mjs'
import { directory } from './support.mjs'

export default async function () {
  const began = performance.now()
  await contenders.ours(directory)
  return { ms: performance.now() - began }
}
