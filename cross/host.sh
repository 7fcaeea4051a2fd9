# shellcheck shell=bash
# What the build and board scripts need from the machine they run on. Sourced.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${STOKER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stoker}
PATH=$PATH:/usr/sbin:/sbin:$HOME/.cargo/bin
export repo cache
mkdir -p "$cache"

say() { echo "$*" >&2; }

die() {
    say "${0##*/}: $*"
    exit 1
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
