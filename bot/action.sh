#!/usr/bin/env bash
# The steps of action.yml. Inputs arrive in the environment, so none is ever parsed by a shell.
set -euo pipefail
# One stream, so that the runner sees ::stop-commands:: before anything that a report prints.
exec 2>&1

source_root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$RUNNER_TEMP/torch-repro-venv
folder=$RUNNER_TEMP/torch-repro
export TORCH_REPRO_HOME=${TORCH_REPRO_HOME:-$HOME/.cache/torch-repro}

fail() {
    echo "::error::$1"
    exit 2
}

install() {
    [[ $INPUT_STEP =~ ^(all|plan|run|publish|warm|install)$ ]] ||
        fail "the input 'step' must be all, plan, run, publish, warm or install"
    [[ $INPUT_DRY_RUN =~ ^(true|false)$ ]] || fail "the input 'dry-run' must be true or false"
    python3 -I -c 'import sys; sys.exit(sys.platform != "linux" or sys.version_info < (3, 11))' ||
        fail "torch-repro needs Linux and Python 3.11 or newer: use ubuntu-24.04, or setup-python"
    python3 -I -m venv "$venv"
    "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-compile \
        --require-hashes --only-binary :all: --requirement "$source_root/../requirements-action.lock"
    # Run in place: building a wheel would fetch a build back end that the lock does not pin.
    site=$("$venv/bin/python" -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    echo "$source_root" >"$site/torch-repro.pth"
}

bot() {
    exec "$venv/bin/python" -I -u -X utf8 -m torch_repro "$@"
}

expose() {
    mkdir -p "$RUNNER_TEMP/torch-repro-bin"
    printf '#!/usr/bin/env bash\nexec bash %q command "$@"\n' "$source_root/action.sh" \
        >"$RUNNER_TEMP/torch-repro-bin/torch-repro"
    chmod +x "$RUNNER_TEMP/torch-repro-bin/torch-repro"
    echo "$RUNNER_TEMP/torch-repro-bin" >>"$GITHUB_PATH"
}

# Its output may quote a report, so the runner must obey nothing in it.
guarded() {
    resume=$("$venv/bin/python" -I -c 'import secrets; print(secrets.token_hex(16))')
    echo "::stop-commands::$resume"
    trap 'printf "\n::%s::\n" "$resume"' EXIT
    (bot "$@")
}

flags=()
[[ -z ${INPUT_CONFIG:-} ]] || flags+=(--config "$INPUT_CONFIG")
[[ ${INPUT_DRY_RUN:-} != true ]] || flags+=(--dry-run)

case $1 in
    install) install ;;
    expose) expose ;;
    command) guarded "${@:2}" ;;
    plan | publish) bot action "$1" --folder "$folder" "${flags[@]}" ;;
    run)
        unset GITHUB_TOKEN GH_TOKEN
        export GITHUB_ACTION_REPOSITORY=${ACTION_REPOSITORY:-} GITHUB_ACTION_REF=${ACTION_REF:-}
        bot action run --folder "$folder" --sandbox "$INPUT_SANDBOX" "${flags[@]}"
        ;;
    warm)
        read -r -a builds <<<"${INPUT_BUILDS//[$'\n',]/ }"
        bot builds install --sandbox "$INPUT_SANDBOX" "${flags[@]}" -- "${builds[@]}"
        ;;
esac
