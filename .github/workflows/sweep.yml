# Sweeps the open issues, and posts on them. docs/sweep-workflow.yml shows how to call it.
# `$/.` is the Action at this file's own commit. The runner refuses a bare `$/`.
name: Sweep the issues
on:
  workflow_call:
    inputs:
      label:
        description: Take only the issues with this label.
        type: string
        default: ""
      since:
        description: Take only the issues from this day on, such as 2026-01-31.
        type: string
        default: ""
      dry-run:
        description: Write nothing to GitHub.
        type: boolean
        default: false
      runs-on:
        description: The label of the runners.
        type: string
        default: ubuntu-24.04

permissions: {}

concurrency:
  group: torch-repro-sweep

jobs:
  plan:
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 350
    permissions: { contents: read, issues: read }
    outputs:
      any: ${{ steps.fetch.outputs.any }}
      package: ${{ steps.install.outputs.package }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: sweep, key: torch-repro-sweep, restore-keys: torch-repro-sweep- }
      - uses: $/.
        id: install
        with: { step: install }
      - name: Fetch the issues
        id: fetch
        timeout-minutes: 330
        run: |
          mkdir -p sweep
          torch-repro fetch "$GITHUB_REPOSITORY" --out sweep/issues.jsonl ${LABEL:+--label "$LABEL"} ${SINCE:+--since "$SINCE"}
          if [ -s sweep/issues.jsonl ]; then echo any=true >>"$GITHUB_OUTPUT"; fi
        env: { GITHUB_TOKEN: "${{ github.token }}", LABEL: "${{ inputs.label }}", SINCE: "${{ inputs.since }}" }
      # so that the next fetch goes on from here
      - uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        if: failure()
        with: { path: sweep, key: "torch-repro-sweep-${{ github.run_id }}-${{ github.run_attempt }}" }
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: plan, path: sweep, overwrite: true, retention-days: 1 }
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: config, path: .github, include-hidden-files: true, overwrite: true, retention-days: 1 }
      # With `package` in the config, this is the library's main branch.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        if: steps.install.outputs.package
        with: { path: torch-repro-history, fetch-depth: 0, persist-credentials: false }
      - name: Hand over its commits, and nothing else of the checkout
        if: steps.install.outputs.package
        run: git -C torch-repro-history bundle create ../history.bundle HEAD --branches --tags
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: steps.install.outputs.package
        with: { name: history, path: history.bundle, overwrite: true, retention-days: 1 }

  shard: # The only jobs that run reports' code. They have no permissions and no secrets.
    needs: plan
    if: needs.plan.outputs.any
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 350
    permissions: {}
    cache-mode: none
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: plan, path: sweep }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: config, path: .github }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        if: needs.plan.outputs.package
        with: { name: history, path: . }
      - uses: $/.
        with: { step: install, token: "" }
      - name: Sweep
        run: |
          if [ -f history.bundle ]; then
            git clone --quiet --bare history.bundle history
            git -C history remote set-url origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
            set -- --history history
          fi
          torch-repro sweep sweep/issues.jsonl --out sweep --shard "$SHARD" --sandbox docker --max-minutes 320 "$@"
        env: { SHARD: "${{ matrix.shard }}/${{ strategy.job-total }}" }
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with: { name: "shard-${{ matrix.shard }}", path: sweep/sweep.sqlite, overwrite: true, retention-days: 1 }

  publish: # Also when a shard failed: the others' work is kept.
    needs: [plan, shard]
    if: always() && needs.plan.result == 'success' && needs.plan.outputs.any
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 60
    permissions: { contents: read, issues: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: plan, path: sweep }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { pattern: shard-*, path: shards }
      - uses: $/.
        with: { step: install }
      - name: Merge
        run: find shards -name sweep.sqlite -printf '%h\0' | xargs -0 torch-repro merge --out sweep
      # so that the answers to new issues can name earlier ones
      - uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: sweep/failures.json, key: "torch-repro-failures-${{ github.run_id }}-${{ github.run_attempt }}" }
      - name: Post
        run: if [ "$DRY_RUN" != true ]; then torch-repro post sweep "$GITHUB_REPOSITORY" --max-posts 100; fi
        env: { GITHUB_TOKEN: "${{ github.token }}", DRY_RUN: "${{ inputs.dry-run }}" }
      - uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        if: always()
        with: { path: sweep, key: "torch-repro-sweep-${{ github.run_id }}-${{ github.run_attempt }}" }
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: report
          overwrite: true
          path: |
            sweep/index.html
            sweep/findings.*
