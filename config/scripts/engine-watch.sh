# Keeps the reserve and the copies, and looks for lost containers. $2 is started, running or stopped.
. parts/options.sh

[ ! -e "$notes.migrating" ] || rm "$notes.migrating"
# The configuration may have been edited since the engine read it.
if [ "$2" != started ]; then
    # After a failed start the files are not known to be good.
    [ -e "$notes.ready" ] && root=$(readlink "$notes.root") || exit 0
fi
[ -d "$root" ] || exit 0
. parts/files.sh
. parts/space.sh

# 16 MiB and 100 inodes. The last file says that it is whole.
keep_reserve() {
    [ ! -e "$reserve/100" ] && has_free 49152 && mkdir -p "$reserve" || return
    fallocate -l 16777216 "$reserve/0" || dd if=/dev/zero of="$reserve/0" bs=65536 count=256 || return
    for value in $(seq 100); do
        true >"$reserve/$value"
    done
}

# Writes only what has changed, and never a damaged file over a sound copy.
# shellcheck disable=SC2044,SC2086,SC3013
keep_copies() {
    [ -d "$copies" ] || (umask 77 && mkdir -p "$copies") || return
    true >"$notes.looking"
    changed=$(records | while read -r file; do
        [ "$1" = running ] && [ "$notes.looked" -nt "$file" ] && [ -e "$copies/$file" ] || echo "$file"
    done)
    [ -z "$changed" ] || changed=$(md5sum $changed | (cd "$copies" && md5sum -c) | sed -n 's/: FAILED.*//p' | sift sound)
    if [ -n "$changed" ]; then
        has_room || return
        case $changed in */cache-id*) sync ;; esac
        # A copy that takes an older one's place must not be lost to the cut that takes its original.
        replaced=$(cd "$copies" && existing $changed)
        tar -c -f - $changed | tar -x -f - -C "$copies"
        [ -z "$replaced" ] || (cd "$copies" && sync $replaced)
    fi
    mv "$notes.looking" "$notes.looked"
    for file in $(find "$copies" -depth -mindepth 1); do
        [ -e "${file#"$copies"}" ] || rm -r "$file"
    done
}

# The processes that the engine takes for running containers, and that are gone. It misses an exit while
# containerd is down, and looks again only when it starts. Those that a start did not clear up are left out.
# shellcheck disable=SC2013
lost() {
    for pid in $(grep -hos '"State":{"Running":true[^}]*"Pid":[1-9][0-9]*' "$root"/containers/*/config.v2.json); do
        pid=${pid##*:}
        [ -d "/proc/$pid" ] || grep -qx "$pid" "$notes.ready" || echo "$pid"
    done
}

keep_copies "$2" 2>/dev/null
keep_reserve 2>/dev/null
case $2 in
started) ln -sfn "$root" "$notes.root" && true >"$notes.ready" && pids=$(lost) && echo "$pids" >"$notes.ready" ;;
stopped) rm "$notes.ready" ;;
*)
    pids=$(lost)
    if [ -n "$pids" ] && sleep 5 && lost | grep -Fqx "$pids"; then
        echo "$engine has missed the exit of a container" >&2
        exit 1
    fi
    ;;
esac
exit 0
