# pi-codex makes a few assumptions about Pi's internals. This finds out when a new Pi breaks one.
name: Newest Pi

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml
    with:
      pi: latest
