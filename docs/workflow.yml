name: torch-repro
on:
  issues:
    types: [opened, edited] # add `labeled` if you set `require_label`
  issue_comment: # zizmor: ignore[dangerous-triggers] it checks out only the default branch
    types: [created, edited, deleted] # the last two only take withdrawn code out of the answer
  workflow_dispatch:
    inputs: { issue: { description: Issue number, required: true } }
permissions: {}
jobs:
  issues:
    uses: OWNER/torch-repro/.github/workflows/issues.yml@VERSION
    permissions: { contents: read, issues: write }
    # with: { dry-run: true } # posts nothing, and shows the result on the run's page
