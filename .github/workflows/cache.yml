# Installs the newest builds into the Actions cache. docs/cache-workflow.yml shows how to call it.
# `$/.` is the Action at this file's own commit. The runner refuses a bare `$/`.
name: Fill the cache
on:
  workflow_call:
    inputs:
      builds:
        description: The builds to install, separated by spaces.
        type: string
        default: stable nightly
      pythons:
        description: The Pythons to install them for, separated by spaces.
        type: string
        default: 3.10 3.11 3.12 3.13
      runs-on:
        description: The label of the runners.
        type: string
        default: ubuntu-24.04

permissions: {}

concurrency:
  group: torch-repro-cache

jobs:
  cache: # The only job that saves the store, and it runs no report.
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions: { contents: read }
    steps:
      - uses: actions/checkout@v7
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: $/.
        with: { step: warm, builds: "${{ inputs.builds }}", pythons: "${{ inputs.pythons }}" }
      - uses: actions/cache/save@v5
        with:
          path: ~/.cache/torch-repro
          key: torch-repro-store-${{ runner.arch }}-${{ github.run_id }}
