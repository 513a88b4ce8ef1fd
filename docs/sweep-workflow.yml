name: torch-repro sweep
on:
  schedule:
    - cron: "43 14 * * *" # after the day's nightly is out
  workflow_dispatch:

permissions: {}

concurrency:
  group: torch-repro-sweep

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    permissions: { contents: read, issues: read }
    outputs:
      any: ${{ steps.fetch.outputs.any }}
      package: ${{ steps.install.outputs.package }}
    steps:
      - uses: actions/checkout@v7
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/cache/restore@v5
        with: { path: sweep, key: torch-repro-sweep, restore-keys: torch-repro-sweep- }
      - uses: OWNER/torch-repro@main
        id: install
        with: { step: install }
      - name: Fetch the issues # add --label, --since or --until to take fewer
        id: fetch
        timeout-minutes: 330
        run: |
          mkdir -p sweep
          torch-repro fetch "$GITHUB_REPOSITORY" --out sweep/issues.jsonl
          if [ -s sweep/issues.jsonl ]; then echo any=true >>"$GITHUB_OUTPUT"; fi
        env: { GITHUB_TOKEN: "${{ github.token }}" }
      - uses: actions/cache/save@v5 # so that the next fetch goes on from here
        if: failure()
        with: { path: sweep, key: "torch-repro-sweep-${{ github.run_id }}-${{ github.run_attempt }}" }
      - uses: actions/upload-artifact@v7
        with: { name: plan, path: sweep, overwrite: true, retention-days: 1 }
      - uses: actions/upload-artifact@v7
        with: { name: config, path: .github, include-hidden-files: true, overwrite: true, retention-days: 1 }
      - uses: actions/checkout@v7 # With `package` in the config, this is the library's main branch.
        if: steps.install.outputs.package
        with: { path: torch-repro-history, fetch-depth: 0, persist-credentials: false }
      - name: Hand over its commits, and nothing else of the checkout
        if: steps.install.outputs.package
        run: git -C torch-repro-history bundle create ../history.bundle HEAD --branches --tags
      - uses: actions/upload-artifact@v7
        if: steps.install.outputs.package
        with: { name: history, path: history.bundle, overwrite: true, retention-days: 1 }

  shard: # The only jobs that run reports' code. They have no permissions and no secrets.
    needs: plan
    if: needs.plan.outputs.any
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/download-artifact@v8
        with: { name: plan, path: sweep }
      - uses: actions/download-artifact@v8
        with: { name: config, path: .github }
      - uses: actions/download-artifact@v8
        if: needs.plan.outputs.package
        with: { name: history, path: . }
      - uses: OWNER/torch-repro@main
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
      - uses: actions/upload-artifact@v7
        if: always()
        with: { name: "shard-${{ matrix.shard }}", path: sweep/sweep.sqlite, overwrite: true, retention-days: 1 }

  publish: # Also when a shard failed: the others' work is kept.
    needs: [plan, shard]
    if: always() && needs.plan.result == 'success' && needs.plan.outputs.any
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions: { contents: read, issues: write }
    steps:
      - uses: actions/checkout@v7
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/download-artifact@v8
        with: { name: plan, path: sweep }
      - uses: actions/download-artifact@v8
        with: { pattern: shard-*, path: shards }
      - uses: OWNER/torch-repro@main
        with: { step: install }
      - name: Merge
        run: find shards -name sweep.sqlite -printf '%h\0' | xargs -0 torch-repro merge --out sweep
      - uses: actions/cache/save@v5 # so that the answers to new issues can name earlier ones
        with: { path: sweep/failures.json, key: "torch-repro-failures-${{ github.run_id }}-${{ github.run_attempt }}" }
      - name: Post # remove this step for a dry run
        run: torch-repro post sweep "$GITHUB_REPOSITORY" --max-posts 100
        env: { GITHUB_TOKEN: "${{ github.token }}" }
      - uses: actions/cache/save@v5
        if: always()
        with: { path: sweep, key: "torch-repro-sweep-${{ github.run_id }}-${{ github.run_attempt }}" }
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          overwrite: true
          path: |
            sweep/index.html
            sweep/findings.*
