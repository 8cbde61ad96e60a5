name: Build and release

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 20 }
      - run: npm test
      - run: npm run lint && npm run typecheck && node scripts/generate.mjs --check

  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, flags: --use-napi-cross }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, flags: --use-napi-cross }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04, flags: --cross-compile, musl: true }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm, flags: --cross-compile, musl: true }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm }
    defaults:
      run: { shell: bash }
    env:
      MACOSX_DEPLOYMENT_TARGET: '11.0'
      # Users may not have the Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      CARGO_TARGET_AARCH64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 22 }
      - uses: dtolnay/rust-toolchain@stable
        with:
          targets: ${{ matrix.target }}
      - if: matrix.musl
        run: pipx install cargo-zigbuild && pip install --user --break-system-packages ziglang
      - run: npm ci --ignore-scripts
      # --use-napi-cross links against glibc 2.17.
      - run: node scripts/build.mjs --target ${{ matrix.target }} ${{ matrix.flags }}
      - run: npx esbuild example/smoke.mts --outfile=target/smoke.mjs
      - if: ${{ !matrix.musl }}
        run: node target/smoke.mjs && node --test __test__/{api,cli,faults,formats,other-agents,plugin,sharing}.test.mjs
        env: { KILLS: 20 }
      - if: matrix.musl
        run: docker run --rm -v "$PWD:/package" -w /package node:22-alpine node target/smoke.mjs
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*.node
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 24, registry-url: 'https://registry.npmjs.org' }
      - run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npm ci --ignore-scripts && node scripts/build.mjs --js
      - uses: actions/download-artifact@v5
        with: { path: dist, merge-multiple: true }
      - run: node scripts/pack.mjs
      # The platforms go first, so that the main package never names one that isn't there.
      - run: |
          for tarball in ./release/*-{linux,darwin,win32}-*.tgz "./release/opencode-metrics-plugin-lite-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "$tarball" --provenance --access public
          done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
