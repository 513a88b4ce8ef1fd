#!/bin/sh
# Makes the local base image from the host's distribution, whose C library its interpreters need.
set -eu
image=torch-repro-base:local

docker info >/dev/null 2>&1 || { echo "No Docker engine: no base image is made." >&2; exit 0; }
docker image inspect $image >/dev/null 2>&1 && exit 0
command -v apt-get >/dev/null || { echo "No apt here: make $image yourself." >&2; exit 0; }
command -v mmdebstrap >/dev/null || "$(dirname "$0")/system-packages.sh" mmdebstrap

# shellcheck disable=SC1091
. /etc/os-release
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
echo "Making $image from $VERSION_CODENAME" >&2
# Through a file, so that a failed bootstrap leaves no half-made image.
$sudo mmdebstrap --quiet --variant=minbase --include=g++,openssl "$VERSION_CODENAME" - >"$folder/base.tar"
docker import "$folder/base.tar" $image
