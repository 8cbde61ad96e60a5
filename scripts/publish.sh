#!/usr/bin/env bash
# Publishes the tarballs that `scripts/pack.mjs` wrote to `release/`, or to the folder given. It skips what the registry
# already has, so it can be run again after a failure.
set -euo pipefail
release=$(cd "${1:-release}" && pwd)
cd "$(dirname "$0")/.."
version=$(node -p 'require("./package.json").version')
main=$(node -p 'require("./package.json").name')

# The platforms go first, so that the main package never names one that isn't there.
names=()
for platform in npm/*; do names+=("$main-${platform#npm/}"); done
names+=("$main")

for name in "${names[@]}"; do
  [ -f "$release/$name-$version.tgz" ] || { echo "$release lacks $name-$version.tgz; nothing was published" >&2 && exit 1; }
done

# npm would otherwise refuse a version such as 1.0.0-rc.1.
[[ $version == *-* ]] && tag=next || tag=latest
for name in "${names[@]}"; do
  if [ "$(npm view "$name@$version" version 2>/dev/null)" = "$version" ]; then
    echo "$name@$version is already published"
  else
    npm publish "$release/$name-$version.tgz" --access public --tag "$tag"
  fi
done
