# Answers issues and /repro comments. docs/workflow.yml shows how to call it.
# `$/.` is the Action at this file's own commit. The runner refuses a bare `$/`.
name: Answer issues
on:
  workflow_call:
    inputs:
      dry-run:
        description: Write nothing to GitHub.
        type: boolean
        default: false
      runs-on:
        description: The label of the runners.
        type: string
        default: ubuntu-24.04

permissions: {}

# Without `queue: max`, GitHub would cancel every waiting run but the newest.
# One run at a time for each issue. A comment that can start no run gets a group of its own, so
# that code which is taken back does not wait for a run. Keep this in step with the `if` of `plan`.
concurrency:
  group: >-
    torch-repro-${{ (!github.event.comment || (github.event.action == 'created' &&
    (contains(github.event.comment.body, '/repro') || github.event.comment.user.login == github.event.issue.user.login)))
    && (github.event.issue.number || github.event.inputs.issue) || format('run-{0}', github.run_id) }}
  queue: max

jobs:
  plan:
    if: >-
      !github.event.issue.pull_request &&
      (!github.event.comment || github.event.action != 'created' ||
      contains(github.event.comment.body, '/repro') || github.event.comment.user.login == github.event.issue.user.login)
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 15
    permissions: { contents: read, issues: write }
    outputs:
      run: ${{ steps.plan.outputs.run }}
      gpu: ${{ steps.plan.outputs.gpu }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: $/.
        id: plan
        with: { step: plan, dry-run: "${{ inputs.dry-run }}" }
      # With `package` in the config, this is the library's main branch.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        if: steps.plan.outputs.run == 'true' && steps.plan.outputs.package
        with: { path: torch-repro-history, fetch-depth: 0, persist-credentials: false }
      - name: Hand over its commits, and nothing else of the checkout
        if: steps.plan.outputs.run == 'true' && steps.plan.outputs.package
        run: git -C torch-repro-history bundle create "$RUNNER_TEMP/torch-repro/history.bundle" HEAD --branches --tags
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: steps.plan.outputs.run == 'true'
        with: { name: request, path: "${{ runner.temp }}/torch-repro", overwrite: true, retention-days: 1 }
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: steps.plan.outputs.run == 'true'
        with: { name: config, path: .github, include-hidden-files: true, overwrite: true, retention-days: 1 }

  first-run: # Optional: the same as `run`, without the search.
    needs: plan
    if: needs.plan.outputs.run == 'true' && vars.TORCH_REPRO_FIRST_RESULT == 'true'
    runs-on: ${{ needs.plan.outputs.gpu == 'true' && vars.TORCH_REPRO_GPU_RUNNER || inputs.runs-on }}
    timeout-minutes: 20
    permissions: {}
    cache-mode: read
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: request, path: "${{ runner.temp }}/torch-repro" }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: config, path: .github }
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ~/.cache/torch-repro
          key: torch-repro-store-${{ runner.arch }}
          restore-keys: torch-repro-store-${{ runner.arch }}-
      - uses: $/.
        with: { step: run, token: "", first-result: true }
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: first-result, path: "${{ runner.temp }}/torch-repro", overwrite: true, retention-days: 1 }

  first-publish:
    needs: first-run
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 15
    permissions: { contents: read, issues: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: first-result, path: "${{ runner.temp }}/torch-repro" }
      - uses: $/.
        with: { step: publish, first-result: true, dry-run: "${{ inputs.dry-run }}" }

  run: # It runs a report's code. It has no permissions and no secrets.
    needs: plan
    if: needs.plan.outputs.run == 'true'
    runs-on: ${{ needs.plan.outputs.gpu == 'true' && vars.TORCH_REPRO_GPU_RUNNER || inputs.runs-on }}
    timeout-minutes: 90
    permissions: {}
    cache-mode: read
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: request, path: "${{ runner.temp }}/torch-repro" }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: config, path: .github }
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ~/.cache/torch-repro
          key: torch-repro-store-${{ runner.arch }}
          restore-keys: torch-repro-store-${{ runner.arch }}-
      - uses: $/.
        with: { step: run, token: "" }
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with: { name: result, path: "${{ runner.temp }}/torch-repro", overwrite: true }

  publish: # Also after a failure, so that every command is answered.
    needs: [plan, run, first-publish]
    if: always() && needs.plan.result != 'skipped' && needs.plan.outputs.run != 'false'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 15
    permissions: { contents: read, issues: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with: { name: result, path: "${{ runner.temp }}/torch-repro" }
      # from the sweep workflow, if you use it
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: sweep/failures.json, key: torch-repro-failures, restore-keys: torch-repro-failures- }
      - uses: $/.
        with: { step: publish, earlier: sweep, dry-run: "${{ inputs.dry-run }}" }
