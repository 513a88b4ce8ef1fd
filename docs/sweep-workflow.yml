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
    # with: { dry-run: true } # posts nothing, and shows the result on the run's page
