# shellcheck shell=bash
# What the build and board scripts need from the machine they run on. Sourced.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
self=$(realpath "$0")
cache=${STOKER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stoker}
PATH=$PATH:/usr/sbin:/sbin:$HOME/.cargo/bin
export repo cache
mkdir -p "$cache"

say() { echo "$*" >&2; }

die() {
    say "${0##*/}: $*"
    exit 1
}

# The comment at the top of the running script.
usage() { sed -n '2,/^set /s/^# \?//p' "$self"; }

stoker_version() { sed -n '0,/^version = /s/^version = "\(.*\)"/\1/p' "$repo/Cargo.toml"; }

# runner_of TARGET: the command that runs its binary, on the oldest processor that it is for.
runner_of() {
    case $1 in
    armv6) echo qemu-arm-static -cpu arm1176 ;;
    armv7) echo qemu-arm-static -cpu cortex-a7 ;;
    aarch64) echo qemu-aarch64-static -cpu cortex-a53 ;;
    x86_64) [[ $(uname -m) == x86_64 ]] && echo env || echo qemu-x86_64-static ;;
    esac
}

# need_packages PACKAGE...: installs the Debian packages that are missing.
need_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    command -v apt-get >/dev/null || die "this needs Debian's apt, to install: $*"
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    (
        flock 9
        # One unreachable third-party source must not stop the installation.
        "${apt[@]}" update >&2 || true
        "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
    ) 9>"$cache/apt.lock" </dev/null || die "cannot install ${missing[*]}"
}

# make_venv FOLDER PACKAGE...: a Python environment with those packages.
make_venv() {
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv
    python3 -m venv "$1"
    "$1/bin/pip" install -q "${@:2}" >&2
}

# cached FOLDER COMMAND...: runs `COMMAND... FOLDER` to fill FOLDER, unless that was done before.
# Callers in other processes wait for it, and an interrupted attempt is begun again.
cached() {
    local folder=$1
    shift
    [[ -e $folder.done && -d $folder ]] && return
    mkdir -p "${folder%/*}"
    (
        flock 8
        [[ -e $folder.done && -d $folder ]] && exit
        rm -rf "$folder" "$folder.done"
        "$@" "$folder"
        touch "$folder.done"
    ) 8>"$folder.lock"
}
