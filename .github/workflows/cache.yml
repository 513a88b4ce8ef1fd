# Installs the newest builds into the Actions cache. docs/cache-workflow.yml shows how to call it.
# `$/.` is the Action at this file's own commit. The runner refuses a bare `$/`.
name: Fill the cache
on:
  workflow_call:
    inputs:
      builds:
        description: The builds to install, separated by spaces. With `nightly`, a new store is saved every day.
        type: string
        default: stable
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: $/.
        with: { step: warm, builds: "${{ inputs.builds }}", pythons: "${{ inputs.pythons }}" }
      - name: Name the store after its builds, so that it is saved only when they change
        id: store
        run: echo "builds=$(find ~/.cache/torch-repro/layers -maxdepth 1 -name 'torch-*' | sort | sha256sum | cut -c1-16)" >>"$GITHUB_OUTPUT"
      - uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ~/.cache/torch-repro
          key: torch-repro-store-${{ runner.arch }}-${{ steps.store.outputs.builds }}
