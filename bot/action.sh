#!/usr/bin/env bash
# The steps of action.yml. Inputs arrive in the environment, so none is ever parsed by a shell.
set -euo pipefail
# One stream, so that the runner sees ::stop-commands:: before anything that a report prints.
exec 2>&1

source_root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$RUNNER_TEMP/torch-repro-venv
folder=$RUNNER_TEMP/torch-repro
lock=$source_root/../requirements-action.lock
locked=(--quiet --require-hashes --only-binary :all: --requirement "$lock")
export TORCH_REPRO_HOME=${TORCH_REPRO_HOME:-$HOME/.cache/torch-repro}

fail() {
    echo "::error::$1"
    exit 2
}

# uv is faster than pip, and also serves a runner whose Python is too old.
install_with_uv() {
    local uv=$RUNNER_TEMP/torch-repro-uv
    local index=${PIP_INDEX_URL:-$(python3 -I -m pip config get global.index-url 2>/dev/null || echo https://pypi.org/simple)}
    export UV_NO_CONFIG=1 UV_NO_CACHE=1 UV_PYTHON_INSTALL_DIR=$RUNNER_TEMP/torch-repro-python
    python3 -I "$source_root/fetch_uv.py" "$index" "$lock" "$uv" || return
    "$uv" venv --quiet --clear --no-project --python "$1" "$venv" ||
        fail "no Python 3.11 or newer could be downloaded: add actions/setup-python before this step"
    "$uv" pip install --python "$venv" --default-index "$index" "${locked[@]}"
}

install() {
    [[ $INPUT_STEP =~ ^(all|plan|run|publish|warm|install)$ ]] ||
        fail "the input 'step' must be all, plan, run, publish, warm or install"
    [[ $INPUT_DRY_RUN =~ ^(true|false)$ ]] || fail "the input 'dry-run' must be true or false"
    [[ ${INPUT_FIRST_RESULT:-false} == false || $INPUT_FIRST_RESULT:$INPUT_STEP =~ ^true:(run|publish)$ ]] ||
        fail "the input 'first-result' must be false, or true for the steps run and publish"
    [[ $(uname) == Linux ]] || fail "torch-repro needs a Linux runner"
    command -v python3 >/dev/null || fail "torch-repro needs python3, of any version from 3.6"
    if python3 -I -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        # Only pip knows a mirror's certificates and passwords from its own config.
        if ! (install_with_uv "$(command -v python3)") >/dev/null 2>&1; then
            python3 -I -m venv --clear "$venv"
            "$venv/bin/python" -I -m pip install --disable-pip-version-check --no-compile "${locked[@]}"
        fi
    else
        # The upper bound keeps to Pythons for which every locked package has a wheel.
        install_with_uv '>=3.11,<3.14'
    fi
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
    # The runner reads two streams in any order.
    (bot "$@") 2>&1
}

flags=()
[[ -z ${INPUT_CONFIG:-} ]] || flags+=(--config "$INPUT_CONFIG")
[[ -z ${INPUT_EARLIER:-} ]] || flags+=(--earlier "$INPUT_EARLIER")
[[ ${INPUT_DRY_RUN:-} != true ]] || flags+=(--dry-run)
[[ ${INPUT_FIRST_RESULT:-} != true ]] || flags+=(--first-result)

case $1 in
    install) install ;;
    expose)
        expose
        bot action describe "${flags[@]}"
        ;;
    command) guarded "${@:2}" ;;
    plan | publish) bot action "$1" --folder "$folder" "${flags[@]}" ;;
    run)
        unset GITHUB_TOKEN GH_TOKEN
        export GITHUB_ACTION_REPOSITORY=${ACTION_REPOSITORY:-} GITHUB_ACTION_REF=${ACTION_REF:-}
        bot action run --folder "$folder" --sandbox "$INPUT_SANDBOX" "${flags[@]}"
        ;;
    warm)
        read -r -a builds <<<"${INPUT_BUILDS//[$'\n',]/ }"
        flags+=(--pythons "${INPUT_PYTHONS:-}")
        bot builds install --sandbox "$INPUT_SANDBOX" "${flags[@]}" -- "${builds[@]}"
        ;;
esac
