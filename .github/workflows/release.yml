name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    needs: test
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: The tag names the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npx -y bun@1.5.0 install --frozen-lockfile
      - run: npx -y bun@1.5.0 run release
      - run: npm pack --pack-destination release && cd release && sha256sum ./*.tgz >> SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release

  self-test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, file: pi-codex-linux-x64 }
          - { os: ubuntu-24.04-arm, file: pi-codex-linux-arm64 }
          - { os: macos-latest, file: pi-codex-darwin-arm64 }
          - { os: macos-15-intel, file: pi-codex-darwin-x64 }
          - { os: windows-latest, file: pi-codex-windows-x64.exe }
    runs-on: ${{ matrix.os }}
    continue-on-error: ${{ matrix.os != 'ubuntu-latest' }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - if: runner.os == 'macOS'
        run: codesign --verify --strict ${{ matrix.file }}
      - shell: bash
        run: chmod +x ${{ matrix.file }} && ./${{ matrix.file }} setup --yes

  self-test-musl:
    needs: build
    runs-on: ubuntu-latest
    continue-on-error: true
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: |
          chmod +x pi-codex-linux-x64-musl
          docker run --rm -v "$PWD:/release:ro" alpine:3 sh -c \
            'apk add -q libstdc++ libgcc && /release/pi-codex-linux-x64-musl setup --yes'

  publish:
    needs: [self-test, self-test-musl]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: release
      - run: gh release create "$GITHUB_REF_NAME" release/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
