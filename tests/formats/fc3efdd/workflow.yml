name: torch-repro
on:
  issues:
    types: [opened, edited] # add `labeled` if you set `require_label`
  issue_comment: # zizmor: ignore[dangerous-triggers] it checks out only the default branch
    types: [created]
  workflow_dispatch:
    inputs:
      issue:
        description: Issue number
        required: true

permissions: {}

# One run at a time for each issue. A comment without a command gets a group of its own.
concurrency:
  group: >-
    torch-repro-${{ (!github.event.comment || contains(github.event.comment.body, '/repro'))
    && (github.event.issue.number || inputs.issue) || format('run-{0}', github.run_id) }}
  queue: max

jobs:
  plan:
    if: >-
      !github.event.issue.pull_request &&
      (!github.event.comment || contains(github.event.comment.body, '/repro'))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: { contents: read, issues: write }
    outputs:
      run: ${{ steps.plan.outputs.run }}
      gpu: ${{ steps.plan.outputs.gpu }}
    steps:
      - uses: actions/checkout@v7
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: OWNER/torch-repro@main
        id: plan
        with: { step: plan }
      - uses: actions/checkout@v7 # With `package` in the config, this is the library's main branch.
        if: steps.plan.outputs.run == 'true' && steps.plan.outputs.package
        with: { path: torch-repro-history, fetch-depth: 0, persist-credentials: false }
      - name: Hand over its commits, and nothing else of the checkout
        if: steps.plan.outputs.run == 'true' && steps.plan.outputs.package
        run: git -C torch-repro-history bundle create "$RUNNER_TEMP/torch-repro/history.bundle" HEAD --branches --tags
      - uses: actions/upload-artifact@v7
        if: steps.plan.outputs.run == 'true'
        with: { name: request, path: "${{ runner.temp }}/torch-repro", overwrite: true }
      - uses: actions/upload-artifact@v7
        if: steps.plan.outputs.run == 'true'
        with: { name: config, path: .github, include-hidden-files: true, overwrite: true }

  first-run: # Optional: the same as `run`, without the search.
    needs: plan
    if: needs.plan.outputs.run == 'true' && vars.TORCH_REPRO_FIRST_RESULT == 'true'
    runs-on: ${{ needs.plan.outputs.gpu == 'true' && vars.TORCH_REPRO_GPU_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 20
    steps:
      - uses: actions/download-artifact@v8
        with: { name: request, path: "${{ runner.temp }}/torch-repro" }
      - uses: actions/download-artifact@v8
        with: { name: config, path: .github }
      - uses: actions/cache/restore@v5
        with:
          path: ~/.cache/torch-repro
          key: torch-repro-store-${{ runner.arch }}
          restore-keys: torch-repro-store-${{ runner.arch }}-
      - uses: OWNER/torch-repro@main
        with: { step: run, token: "", first-result: true }
      - uses: actions/upload-artifact@v7
        with: { name: first-result, path: "${{ runner.temp }}/torch-repro", overwrite: true }

  first-publish:
    needs: first-run
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: { contents: read, issues: write }
    steps:
      - uses: actions/checkout@v7
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/download-artifact@v8
        with: { name: first-result, path: "${{ runner.temp }}/torch-repro" }
      - uses: OWNER/torch-repro@main
        with: { step: publish, first-result: true }

  run: # It runs a report's code. It has no permissions and no secrets.
    needs: plan
    if: needs.plan.outputs.run == 'true'
    runs-on: ${{ needs.plan.outputs.gpu == 'true' && vars.TORCH_REPRO_GPU_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 90
    steps:
      - uses: actions/download-artifact@v8
        with: { name: request, path: "${{ runner.temp }}/torch-repro" }
      - uses: actions/download-artifact@v8
        with: { name: config, path: .github }
      - uses: actions/cache/restore@v5
        with:
          path: ~/.cache/torch-repro
          key: torch-repro-store-${{ runner.arch }}
          restore-keys: torch-repro-store-${{ runner.arch }}-
      - uses: OWNER/torch-repro@main
        with: { step: run, token: "" }
      - uses: actions/upload-artifact@v7
        if: always()
        with: { name: result, path: "${{ runner.temp }}/torch-repro", overwrite: true }

  publish: # Also after a failure, so that every command is answered.
    needs: [plan, run, first-publish]
    if: always() && needs.plan.result != 'skipped' && needs.plan.outputs.run != 'false'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: { contents: read, issues: write }
    steps:
      - uses: actions/checkout@v7
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/download-artifact@v8
        continue-on-error: true
        with: { name: result, path: "${{ runner.temp }}/torch-repro" }
      - uses: actions/cache/restore@v5 # from the sweep workflow, if you use it
        with: { path: sweep/failures.json, key: torch-repro-failures, restore-keys: torch-repro-failures- }
      - uses: OWNER/torch-repro@main
        with: { step: publish, earlier: sweep }
