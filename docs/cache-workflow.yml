# A file of its own, since GitHub turns off a workflow with a schedule after 60 quiet days.
name: torch-repro cache
on:
  schedule:
    - cron: "17 13 * * *"
  workflow_dispatch:
permissions: {}
jobs:
  cache:
    uses: OWNER/torch-repro/.github/workflows/cache.yml@VERSION
    permissions: { contents: read }
