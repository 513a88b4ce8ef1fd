name: torch-repro
description: Runs the code in a PyTorch bug report across torch builds and bisects the failure.
branding:
  icon: search
  color: orange

inputs:
  step:
    description: >-
      `plan`, `run` or `publish` for one step in a job of its own; `all` for the three in turn;
      `warm` to install `builds` into the store, for a cache; `install` to put the command
      `torch-repro` on the PATH, for sweeps.
    default: all
  token:
    description: "A token with `issues: write`. Only `plan` and `publish` are given it."
    default: ${{ github.token }}
  config:
    description: The config file. By default `.github/torch-repro.yml`, if it exists.
    default: ""
  sandbox:
    description: "`docker` or `bubblewrap`. The step fails if it is not available."
    default: docker
  dry-run:
    description: "`true` to write nothing to GitHub. The comment is in the job summary."
    default: "false"
  first-result:
    description: >-
      `true` to let `run` try only the first builds, and `publish` post that as an early comment,
      which the whole result replaces.
    default: "false"
  earlier:
    description: >-
      For `publish`, the folder of a sweep's results. If they are there, the comment names earlier
      issues with the same failure.
    default: ""
  builds:
    description: For `warm`, the builds to install, separated by spaces.
    default: stable nightly
  pythons:
    description: >-
      For `warm`, the reporters' Pythons to prepare for, separated by spaces. Each one that a build
      supports adds an install of that build.
    default: "3.10 3.11 3.12 3.13"

outputs:
  run:
    description: From `plan`, `true` if there is something to run, else `false`.
    value: ${{ steps.plan.outputs.run }}
  gpu:
    description: From `plan`, `true` if the script asks for a GPU and may use one.
    value: ${{ steps.plan.outputs.gpu }}
  package:
    description: From `plan` and `install`, the library that the config names, or empty.
    value: ${{ steps.plan.outputs.package || steps.expose.outputs.package }}
  subject:
    description: Whose versions the ranges are in, `torch` or the library's name.
    value: ${{ steps.run.outputs.subject || steps.publish.outputs.subject }}
  verdict:
    description: The Finding's verdict, such as `reproduced` or `fixed`.
    value: ${{ steps.run.outputs.verdict || steps.publish.outputs.verdict }}
  range:
    description: Where the failure came in, as `LAST_GOOD..FIRST_BAD`, or empty.
    value: ${{ steps.run.outputs.range || steps.publish.outputs.range }}
  gone-range:
    description: Where the failure went away, as `LAST_BAD..FIRST_WITHOUT`, or empty.
    value: ${{ steps.run.outputs.gone-range || steps.publish.outputs.gone-range }}
  comment-url:
    description: The URL of the result comment, or empty.
    value: ${{ steps.publish.outputs.comment-url }}
  finding:
    description: The path of the Finding, a JSON file.
    value: ${{ steps.run.outputs.finding || steps.publish.outputs.finding }}
  folder:
    description: The folder with the request, the Finding, the script and the logs, to upload.
    value: ${{ runner.temp }}/torch-repro

runs:
  using: composite
  steps:
    - name: Install torch-repro
      id: install
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/bot/action.sh" install
      env:
        INPUT_STEP: ${{ inputs.step }}
        INPUT_FIRST_RESULT: ${{ inputs.first-result }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}

    - name: Put it on the PATH
      id: expose
      if: inputs.step == 'install'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/bot/action.sh" expose
      env:
        INPUT_CONFIG: ${{ inputs.config }}

    - name: Plan
      id: plan
      if: inputs.step == 'plan' || inputs.step == 'all'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/bot/action.sh" plan
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}

    - name: Run
      id: run
      if: inputs.step == 'run' || (inputs.step == 'all' && steps.plan.outputs.run == 'true')
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/bot/action.sh" run
      env:
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_FIRST_RESULT: ${{ inputs.first-result }}
        # For permalinks into the catalogue. A composite's own steps are not sure to get these.
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}

    # Also after a failure, since a command is always answered.
    - name: Publish
      id: publish
      if: >-
        always() && steps.install.outcome == 'success' &&
        (inputs.step == 'publish' || (inputs.step == 'all' && steps.plan.outputs.run != 'false'))
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/bot/action.sh" publish
      env:
        INPUT_FIRST_RESULT: ${{ inputs.first-result }}
        INPUT_EARLIER: ${{ inputs.earlier }}
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}

    - name: Warm the store
      if: inputs.step == 'warm'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/bot/action.sh" warm
      env:
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_BUILDS: ${{ inputs.builds }}
        INPUT_PYTHONS: ${{ inputs.pythons }}
