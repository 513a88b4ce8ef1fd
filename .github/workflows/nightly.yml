# Runs a test suite on a new torch, and keeps one issue about it. docs/nightly-workflow.yml shows how to call it.
# `$/.` is the Action at this file's own commit. The runner refuses a bare `$/`.
name: Test on the nightly
on:
  workflow_call:
    inputs:
      good:
        description: A build of torch on which the suite passes.
        type: string
        default: stable
      bad:
        description: A newer build.
        type: string
        default: nightly
      python:
        description: Use only this Python.
        type: string
        default: ""
      dependencies:
        description: Extras, dependency groups or requirements files, separated by spaces.
        type: string
        default: ""
      pytest-arguments:
        description: Arguments for pytest, quoted as in a shell.
        type: string
        default: ""
      title:
        description: The issue's title. Each title has an issue of its own.
        type: string
        default: Tests fail on the torch nightly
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
  group: torch-repro-nightly-${{ inputs.title }}-${{ inputs.bad }}-${{ inputs.python }}

jobs:
  plan:
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 15
    permissions: { contents: read }
    outputs:
      call: ${{ steps.bundle.outputs.call }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { path: project, fetch-depth: 0, persist-credentials: false }
      - name: Hand over its commits, and nothing else of the checkout
        id: bundle
        run: |
          git -C project bundle create ../project.bundle HEAD --tags
          # All calls of this workflow in one run share the names of their artifacts.
          echo "call=$(cat /proc/sys/kernel/random/uuid)" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: "project-${{ steps.bundle.outputs.call }}", path: project.bundle, overwrite: true, retention-days: 1 }

  test: # It builds and tests the project. It has no permissions and no secrets.
    needs: plan
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 350
    permissions: {}
    cache-mode: none
    outputs:
      ran: ${{ steps.suite.outputs.ran }}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: "project-${{ needs.plan.outputs.call }}", path: . }
      - uses: $/.
        with: { step: install, token: "" }
      - name: Run the suite on both builds
        id: suite
        run: |
          rm -rf project result.json
          git clone --quiet project.bundle project
          cd project
          set -f -- --good "$GOOD" --bad "$BAD" ${PYTHON_VERSION:+--python "$PYTHON_VERSION"}
          for name in $DEPENDENCIES; do set -- "$@" --with "$name"; done
          # xargs reads quotes as a shell does, and runs nothing that stands in them.
          xargs -r printf '%s\0' <<<"$PYTEST_ARGUMENTS" >../arguments
          mapfile -d '' arguments <../arguments
          # Status 3 says that tests broke, which is a result for the next job.
          torch-repro test . --sandbox docker --json ../result.json --skip-without-rc "$@" -- "${arguments[@]}" || [ $? = 3 ]
          if [ -f ../result.json ]; then echo ran=true >>"$GITHUB_OUTPUT"; fi
        shell: bash
        env:
          GOOD: "${{ inputs.good }}"
          BAD: "${{ inputs.bad }}"
          PYTHON_VERSION: "${{ inputs.python }}"
          DEPENDENCIES: "${{ inputs.dependencies }}"
          PYTEST_ARGUMENTS: "${{ inputs.pytest-arguments }}"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: steps.suite.outputs.ran
        with: { name: "result-${{ needs.plan.outputs.call }}", path: result.json, overwrite: true }

  publish:
    needs: [plan, test]
    if: needs.test.outputs.ran
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 15
    permissions: { contents: read, issues: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { sparse-checkout: .github, persist-credentials: false }
      # into a folder of its own, so that it cannot replace the config
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: "result-${{ needs.plan.outputs.call }}", path: result }
      - uses: $/.
        with: { step: install }
      - name: Bring the issue up to date
        run: |
          if [ "$DRY_RUN" = true ]; then set -- --dry-run; fi
          torch-repro action suite result/result.json "$GITHUB_REPOSITORY" --title "$TITLE" --about "$ABOUT" "$@"
        env:
          GITHUB_TOKEN: "${{ github.token }}"
          TITLE: "${{ inputs.title }}"
          ABOUT: "${{ inputs.bad }} ${{ inputs.python }}"
          DRY_RUN: "${{ inputs.dry-run }}"
