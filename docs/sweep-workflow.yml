name: torch-repro sweep
on:
  schedule:
    - cron: "43 14 * * *" # after the day's nightly is out
  workflow_dispatch:
permissions: {}
jobs:
  sweep:
    uses: OWNER/torch-repro/.github/workflows/sweep.yml@VERSION
    permissions: { contents: read, issues: write }
