# A file of its own, since GitHub turns off a workflow with a schedule after 60 quiet days.
name: torch-repro cache
on:
  schedule:
    - cron: "17 13 * * *" # after the day's nightly is out
  workflow_dispatch:

permissions: {}

concurrency:
  group: torch-repro-cache

jobs:
  cache: # The only job that saves the store, and it runs no report.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions: { contents: read }
    steps:
      - uses: actions/checkout@v7
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: OWNER/torch-repro@main
        with: { step: warm }
      - uses: actions/cache/save@v5
        with:
          path: ~/.cache/torch-repro
          key: torch-repro-store-${{ runner.arch }}-${{ github.run_id }}
