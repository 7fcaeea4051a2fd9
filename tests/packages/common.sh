# shellcheck shell=bash disable=SC2154
# How the parts state their checks, and what they share. Sourced.

passed=0 failed=0
version=$(stoker_version)

# check TITLE COMMAND...: runs it in a new, empty folder. Any command that fails in it fails the check.
check() {
    local folder status
    folder=$(mktemp -d "$work/XXXX")
    # Not `(...) || ...`, which would turn off `set -e` inside.
    set +e
    (
        set -eE
        trap 'echo "failed: $BASH_COMMAND" >&2' ERR
        cd "$folder"
        "${@:2}"
    ) >"$folder.log" 2>&1 </dev/null
    status=$?
    set -e
    if ((status == 0)); then
        passed=$((passed + 1))
        echo "ok - $1"
    else
        failed=$((failed + 1))
        echo "not ok - $1"
        tail -n 60 "$folder.log" | sed 's/^/    /'
    fi
}

fail() {
    say "$*"
    exit 1
}

# same ACTUAL EXPECTED
same() { [[ $1 && $1 == "$2" ]] || fail "expected '$2', found '$1'"; }

# refused TEXT COMMAND...: it fails, and says that.
refused() {
    local output
    if output=$("${@:2}" 2>&1); then fail "'${*:2}' succeeded"; fi
    [[ $output == *"$1"* ]] || fail "expected '$1' in: $output"
}

# await COMMAND...
await() {
    local until=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < until)) || fail "'$*' never came true"
        sleep 0.1
    done
}

# need_release TARGET...: makes it in $work/release, unless it is there.
need_release() {
    local target missing=()
    for target; do
        [[ -f $work/release/stoker-$version-$target.tar.gz ]] || missing+=("$target")
    done
    ((${#missing[@]} == 0)) || board/release --out "$work/release" "$@" >/dev/null
}

deb_of() {
    case $1 in
    armv6) echo "$work/release/stoker_${version/-/\~}_armhf.deb" ;;
    armv7) echo "$work/release/stoker-armv7_${version/-/\~}_armhf.deb" ;;
    aarch64) echo "$work/release/stoker_${version/-/\~}_arm64.deb" ;;
    x86_64) echo "$work/release/stoker_${version/-/\~}_amd64.deb" ;;
    esac
}

# dpkg_in ROOT ARGUMENT...: the real dpkg, with a database of its own.
dpkg_in() {
    local root
    root=$(realpath -m "$1")
    mkdir -p "$root"/var/lib/dpkg/{info,updates}
    touch "$root/var/lib/dpkg/status"
    dpkg --root="$root" --log=/dev/null --path-include='*' --force-not-root --force-architecture "${@:2}"
}

# supervise STOKER...: starts a supervisor with the service `engine`, until the check ends.
supervise() {
    stoker=("$@")
    export STOKER_RUNTIME_DIR=$PWD/run STOKER_CONFIG=$PWD/stoker.toml
    cat >"$STOKER_CONFIG" <<END
[supervisor]
cgroup = "off"
state_dir = "$PWD/state"

[service.engine]
command = ["sleep", "300"]
settings = ["proxy"]

[settings.proxy]
apply = "restart"
keys.http = { type = "url", env = "HTTP_PROXY" }
END
    "${stoker[@]}" run &
    supervisor=$!
    trap 'kill -INT "$supervisor"; wait "$supervisor" || true' EXIT
    await "${stoker[@]}" wait engine --timeout 60s
}

engine_pid() { "${stoker[@]}" status --json | jq -e .services.engine.pid; }

# snapshot FOLDER: a git repository of the working tree as it is now.
snapshot() {
    mkdir "$1"
    git -C "$repo" ls-files -z --cached --others --exclude-standard |
        tar -c -C "$repo" --null --ignore-failed-read -T - | tar -x -C "$1"
    git -C "$1" init -q
    git -C "$1" add -A
    git -C "$1" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -q -m Snapshot
}
