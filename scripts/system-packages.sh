#!/bin/sh
# Installs the named system packages. `sandbox` stands for whatever the sandboxes still lack.
set -eu

if [ "$*" = sandbox ]; then
    set --
    command -v bwrap >/dev/null || set -- "$@" bubblewrap
    command -v g++ >/dev/null || set -- "$@" g++
    command -v openssl >/dev/null || set -- "$@" openssl
    # Inductor compiles against the headers of the interpreter that a script runs on.
    include=$(.venv/bin/python -c "import sysconfig; print(sysconfig.get_path('include'))")
    [ -e "$include/Python.h" ] || set -- "$@" python3-dev
    [ $# -gt 0 ] || exit 0
fi

echo "Installing $*" >&2
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
if command -v apt-get >/dev/null; then
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes "$@" >/dev/null
elif command -v dnf >/dev/null; then
    # shellcheck disable=SC2046
    $sudo dnf install --quiet --assumeyes $(echo "$*" | sed 's/g++/gcc-c++/; s/-dev\b/-devel/')
else
    echo "Neither apt-get nor dnf is here. Install these yourself, and run make again: $*" >&2
    exit 1
fi
