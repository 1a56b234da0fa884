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
  test:
    strategy:
      fail-fast: false
      matrix:
        os: ${{ fromJSON(inputs.pi && '["ubuntu-latest"]' || '["ubuntu-latest", "macos-latest", "windows-latest"]') }}
    runs-on: ${{ matrix.os }}
    # macOS and Windows have not been run yet, so they report without blocking.
    continue-on-error: ${{ matrix.os != 'ubuntu-latest' }}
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
      - if: runner.os == 'Linux'
        name: Install the system packages that .ci/run lists
        run: |
          eval "$(grep '^packages=' .ci/run)"
          sudo apt-get update -qq
          sudo apt-get install -y -qq "${packages[@]}"
          # The sandbox and the musl tests make namespaces.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: inputs.pi
        name: Switch to another Pi
        env:
          PI: ${{ inputs.pi }}
        run: npx -y bun@1.5.0 add --dev @earendil-works/pi-{agent-core,ai,coding-agent,tui}@"$PI"
      - name: Lint, check types and test
        # With CI set, a test that lacks a system package fails. Only Linux has them all.
        run: CI=${{ runner.os == 'Linux' && 'true' || '' }} npx -y bun@1.5.0 run check
