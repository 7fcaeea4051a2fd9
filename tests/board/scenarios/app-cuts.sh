# shellcheck shell=dash source-path=SCRIPTDIR/../guest source-path=SCRIPTDIR/../../../board/guest
# Power cuts at seeded flushes of an update, which replaces all three containers. One update in four is bad.
. /usr/lib/checks/common.sh
. /usr/lib/board/api.sh

argument() { sed "s/.*board\.$1=\([0-9]*\).*/\1/" /proc/cmdline; }
# random NAME LIMIT
random() { echo $((0x$(echo "$(argument seed) $BOOT $1" | md5sum | cut -c 1-7) % $2)); }
# keep NAME VALUE: on the system disk, which does not suffer.
keep() { echo "$2" >"/var/$1" && sync "/var/$1" /var; }

# The version that each container of the project runs, and what its two volumes hold.
survey() {
    local id root
    api GET '/containers/json?all=1'
    # shellcheck disable=SC2013
    for id in $(grep -o '"Id":"[0-9a-f]*' "$reply" | cut -c 7-); do
        api GET "/containers/$id/json"
        root=/proc/$(reply_field Pid)/root
        echo "$(reply_field Name) $(cat "$root/version" "$root/data/kept" "$root/own/kept" 2>&1 | xargs)"
    done | sort | xargs
}

# whole VERSION
whole() { echo "/cuts-a-1 $1 precious precious /cuts-b-1 $1 precious precious /cuts-c-1 $1 precious precious"; }

ready cuts
if [ "$BOOT" = 1 ]; then
    for volume in /var/lib/docker/volumes/*/_data; do echo precious >"$volume/kept"; done
    keep old 1
    keep new 1
    keep told ''
    sync
fi

check "after cut $((BOOT - 1)), one whole version runs, with its volumes"
old=$(cat /var/old) new=$(cat /var/new) told=$(cat /var/told) found=$(survey)
if [ "$told" != 1 ] && [ "$new" != bad ] && [ "$found" = "$(whole "$new")" ]; then
    keep old "$new"
else
    [ "$told" != 0 ] || fail "version $new was kept, and now there is: $found"
    same "$found" "$(whole "$old")"
fi
must stoker wait --timeout 10m --json
shows '"on_trial":false'
# A cut can ruin the image that is being loaded, and nothing else.
if stoker status | grep 'lost: ' >/run/losses; then
    exits 1 grep -v 'lost: the image [^;]* (docker, docker-layers); see' /run/losses
    same "$(cat /var/old) ${told:-none}" "$old none"
    sed 's/^/# /' /run/losses
    must stoker acknowledge
fi
echo "# from $old to $new, exit status ${told:-none}, now $(cat /var/old)"
[ "$BOOT" -le "$(argument cuts)" ] || finish

new=$((BOOT + 1))
[ "$(random kind 4)" != 0 ] || new=bad
make-image /run/update.tar cuts:latest "$new"
keep new "$new"
keep told ''
check ''
power-cut flush $((1 + $(random flush 330)))
stoker update cuts --compose /usr/share/cuts/compose.yaml --images /run/update.tar >/dev/null 2>&1
keep told $?
next_boot power-cut
