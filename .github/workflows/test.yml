name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
    inputs:
      pi:
        description: A version or tag of Pi to test, on Linux only, in place of the one in package.json
        type: string
        default: ""

permissions:
  contents: read

jobs:
  # .ci/run installs what the tests need. It expects Debian, root, Node 20 and micromamba.
  linux:
    strategy:
      fail-fast: false
      matrix:
        pass: ${{ fromJSON(inputs.pi && '["full"]' || '["user", "full"]') }}
    runs-on: ubuntu-latest
    container:
      image: node:20-bookworm
      # The sandbox, musl and letter-case tests make namespaces and mounts.
      options: --privileged --init
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      # The checkout belongs to the runner's user, and the install tests list its files with git.
      - run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - if: matrix.pass == 'full'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - if: inputs.pi
        name: Switch to another Pi
        env:
          PI: ${{ inputs.pi }}
        run: npx -y bun@1.5.0 add --dev @earendil-works/pi-{agent-core,ai,coding-agent,tui}@"$PI"
      - run: .ci/run ${{ matrix.pass }}

  other-systems:
    if: ${{ !inputs.pi }}
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    # These have not been run yet, so they report without blocking.
    continue-on-error: true
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      # With CI set, a test that lacks an optional program would fail instead of being skipped.
      - run: env -u CI npx -y bun@1.5.0 run check
