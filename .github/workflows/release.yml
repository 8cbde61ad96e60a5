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
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, glibc: '.2.17' }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, glibc: '.2.17' }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04, musl: true }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm, musl: true }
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
      # zig compiles SQLite and ring for either C library, and links against an old glibc.
      - if: runner.os == 'Linux'
        run: pipx install cargo-zigbuild && pip install --user --break-system-packages ziglang
      - run: npm ci --ignore-scripts
      - run: node scripts/build.mjs --target ${{ matrix.target }}${{ matrix.glibc }} ${{ runner.os == 'Linux' && '--cross-compile' || '' }}
      - run: npx esbuild example/smoke.mts --outfile=target/smoke.mjs
      - if: ${{ !matrix.musl }}
        run: |
          cargo test --locked
          node target/smoke.mjs
          rm __test__/page.test.mjs # It needs a browser.
          node --test __test__/*.test.mjs
        env: { KILLS: 20 }
      - if: matrix.musl
        run: docker run --rm -v "$PWD:/package" -w /package node:22-alpine sh -c 'node target/smoke.mjs && node dist/cli.js doctor'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*.node
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 24, package-manager-cache: false }
      - run: npm ci --ignore-scripts && node scripts/build.mjs --js
      - uses: actions/download-artifact@v5
        with: { path: dist, pattern: '*-*', merge-multiple: true }
      - run: node scripts/pack.mjs
      - uses: actions/upload-artifact@v4
        with: { name: release, path: release/*.tgz, if-no-files-found: error, overwrite: true }

  # npm trusts this job by the file's name and the environment: see docs/releasing.md. It installs nothing, so no
  # dependency runs with the right to publish.
  publish:
    if: github.ref_type == 'tag'
    needs: [test, pack]
    runs-on: ubuntu-24.04
    environment: npm
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
      # Trusted publishing needs npm 11.5.1, which Node 22 doesn't bring.
      - uses: actions/setup-node@v5
        with: { node-version: 24, package-manager-cache: false }
      - run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - uses: actions/download-artifact@v5
        with: { name: release, path: release }
      - run: scripts/publish.sh
