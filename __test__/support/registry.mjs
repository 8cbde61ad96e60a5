// Packs the checkout, and serves the tarballs as an npm registry on loopback.

import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { promisify } from 'node:util'

import { root, scratchFolder } from './files.mjs'

const run = promisify(execFile)

export async function startRegistry() {
  const [release, server] = [scratchFolder(), createServer()]
  await run(process.execPath, [join(root, 'scripts/pack.mjs'), release])
  const read = async (file) => {
    const [path, bytes] = [join(release, file), readFileSync(join(release, file))]
    const manifest = JSON.parse((await run('tar', ['-xzOf', path, 'package/package.json'])).stdout)
    return {
      file,
      path,
      bytes,
      manifest,
      contents: (await run('tar', ['-tzf', path])).stdout.trim().split('\n').toSorted(),
    }
  }
  const packages = await Promise.all(readdirSync(release).map(read))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const registry = `http://127.0.0.1:${server.address().port}`
  server.on('request', ({ url }, response) => {
    const found = packages.find(({ manifest, file }) => url === `/${manifest.name}` || url === `/${file}`)
    if (!found) return response.writeHead(404).end('{}')
    const { manifest, file, bytes } = found
    if (url.endsWith('.tgz')) return response.end(bytes)
    const dist = {
      tarball: `${registry}/${file}`,
      integrity: `sha512-${createHash('sha512').update(bytes).digest('base64')}`,
    }
    response.setHeader('content-type', 'application/json')
    return response.end(
      JSON.stringify({
        name: manifest.name,
        'dist-tags': { latest: manifest.version },
        versions: { [manifest.version]: { ...manifest, dist } },
      }),
    )
  })
  return { packages, url: registry, stop: () => server.close().closeAllConnections() }
}
