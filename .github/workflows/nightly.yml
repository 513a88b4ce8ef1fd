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
  group: torch-repro-nightly-${{ inputs.title }}

jobs:
  plan:
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 15
    permissions: { contents: read }
    steps:
      - uses: actions/checkout@v7
        with: { path: project, fetch-depth: 0, persist-credentials: false }
      - name: Hand over its commits, and nothing else of the checkout
        run: git -C project bundle create ../project.bundle HEAD --tags
      - uses: actions/upload-artifact@v7
        with: { name: project, path: project.bundle, overwrite: true, retention-days: 1 }

  test: # It builds and tests the project. It has no permissions and no secrets.
    needs: plan
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 350
    permissions: {}
    steps:
      - uses: actions/download-artifact@v8
        with: { name: project, path: . }
      - uses: $/.
        with: { step: install, token: "" }
      - name: Run the suite on both builds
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
          torch-repro test . --sandbox docker --json ../result.json "$@" -- "${arguments[@]}" || [ $? = 3 ]
        shell: bash
        env:
          GOOD: "${{ inputs.good }}"
          BAD: "${{ inputs.bad }}"
          PYTHON_VERSION: "${{ inputs.python }}"
          DEPENDENCIES: "${{ inputs.dependencies }}"
          PYTEST_ARGUMENTS: "${{ inputs.pytest-arguments }}"
      - uses: actions/upload-artifact@v7
        with: { name: result, path: result.json, overwrite: true }

  publish:
    needs: test
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 15
    permissions: { contents: read, issues: write }
    steps:
      - uses: actions/checkout@v7
        with: { sparse-checkout: .github, persist-credentials: false }
      - uses: actions/download-artifact@v8 # into a folder of its own, so that it cannot replace the config
        with: { name: result, path: result }
      - uses: $/.
        with: { step: install }
      - name: Bring the issue up to date
        run: |
          if [ "$DRY_RUN" = true ]; then set -- --dry-run; fi
          torch-repro action suite result/result.json "$GITHUB_REPOSITORY" --title "$TITLE" "$@"
        env: { GITHUB_TOKEN: "${{ github.token }}", TITLE: "${{ inputs.title }}", DRY_RUN: "${{ inputs.dry-run }}" }
