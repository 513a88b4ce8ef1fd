name: torch-repro nightly
on:
  schedule:
    - cron: "29 14 * * *" # after the day's nightly is out
  workflow_dispatch:
permissions: {}
jobs:
  nightly:
    uses: OWNER/torch-repro/.github/workflows/nightly.yml@VERSION
    permissions: { contents: read, issues: write }
    # with: { dry-run: true, pytest-arguments: "tests/unit -m 'not slow'" }
