# The repair $2. Exits 3 if there is nothing for it to do. Each change is one rename, so it can be cut short anywhere.
. parts/options.sh
. parts/files.sh
. parts/space.sh

if [ "$2" = reserve ]; then
    [ -d "$reserve" ] && ! { has_free 16384 && has_room; } && rm -r "$reserve" 2>/dev/null || exit 3
    sync
    echo "released the 16 MiB of $reserve"
    exit
fi

# The database that Bolt refused in the last attempt. Of a panic, only the first goroutine is the one that failed.
blamed() {
    case $(cat "$STOKER_RUNTIME_DIR/jobs/$STOKER_JOB"/log.[0-9]* | awk '
        /^checking the files in |"Starting up"|"starting containerd"/ { text = on = "" }
        !on && /invalid database|checksum error|file size too small/ { text = "bbolt " $0 }
        !on && /^(panic: |unexpected fault address)/ { on = 1; text = "" }
        on == 1 && /^goroutine / { on = 2 }
        on == 2 { text = text $0; if (!NF) on = 3 }
        END { print text }') in
    *bbolt*libnetwork* | *bbolt*controller\ instance*) existing "$root/network/files/local-kv.db" ;;
    *bbolt*volume[/\ ]s*) existing "$root/volumes/metadata.db" ;;
    *bbolt*swarmkit*) existing "$root/swarm/worker/tasks.db" ;;
    *bbolt*buildkit* | *bbolt*builder-next*) existing "$root"/buildkit/*.db ;;
    *bbolt*ContentStore*) existing "$root/content/metadata.db" ;;
    *bbolt*containerd*snapshots/storage*) existing "$containerd"/io.*/metadata.db ;;
    *bbolt*containerd*) existing "$containerd"/io.*/meta.db ;;
    esac
}

# replace FILE COMMAND...: by what the command prints. There is no instant without the file.
replace() {
    local file="$1"
    shift
    cp -p "$file" "$file~" && "$@" >"$file~" && sync && set_aside "$file" ln && mv "$file~" "$file"
}

# containerd would delete the snapshots and the content that a new database does not list, so they go aside too.
# A task that still runs could be neither stopped nor started again. Once its shim, which sits in its bundle, has
# ended, containerd clears it away. The damaged file goes last, and so calls for the repair again until all is done.
drop_database() {
    for other in /proc/[0-9]*; do
        { [ -L "$other/cwd/work" ] && grep -q shim "$other/cmdline"; } || continue
        case $(readlink "$other/cwd/work") in "$containerd"/io.containerd.runtime.*) kill -KILL "${other#/proc/}" ;; esac
    done
    for other in $(existing "$containerd"/io.*/metadata.db "$containerd"/io.*/meta.db) "${containerd#/}"/io.*.content/blobs; do
        [ "$other" = "$1" ] || [ ! -e "$other" ] || set_aside "${other%/*}" || return
    done
    set_aside "${1%/*}"
}

# How the list of layers begins in an image that is made of this one.
chain() {
    local parent
    if parent=$(cat "$1/parent" 2>/dev/null); then chain "${1%/*}/${parent#*:}" && printf ,; else printf '"diff_ids":['; fi
    printf '"%s"' "$(cat "$1/diff")"
}

# The images that are made of a layer, the layers above it, and then the layer itself: a pull brings them all back.
# shellcheck disable=SC2013,SC2046
drop_layer() {
    local other
    for other in $(existing $(grep -ls "${1##*/}" "${1%/*}"/*/parent)); do
        drop_layer "${other%/*}" || return
    done
    for other in $(existing $(grep -Flsf "$1/diff" "${1%/layerdb/*}"/imagedb/content/*/*)); do
        ! tr -d ' \t\r\n' <"$other" | grep -Fq "$(chain "$1")" || set_aside "$other" || return
    done
    set_aside "$1"
}

repair=$2 status=3
# Passes on the files that this repair is for, so that no other is read.
own() {
    while read -r file; do
        kind_of "$file"
        case $repair in "$kind") echo "$file" ;; copy) [ -f "$copies/$file" ] && echo "$file" ;; esac
    done
}
files=$({
    blamed | own
    [ "$repair" != layers ] || short_layers
    { records; existing "$root"/buildkit/*.db "$root"/content/metadata.db "$root"/swarm/worker/tasks.db; } | own | sift damaged
} | sort -u)
[ -n "$files" ] && has_room || exit 3
for path in $files; do
    [ -e "$path" ] || continue
    if [ "$repair" = copy ]; then
        # A copy serves once: if the engine fails on it too, the next repair has its turn.
        has_copy "$path" || continue
        cmp -s "$path" "$copies/$path" && continue
        replace "$path" cat "$copies/$path" && sync && rm "$copies/$path"
    else
        case $repair in
        # Without its options the volume would become an empty folder. With these it cannot be mounted.
        volume-options) replace "$path" echo '{"MountType":"damaged","MountDevice":"opts.json.damaged"}' ;;
        database) drop_database "$path" ;;
        layers) drop_layer "${path%/*}" ;;
        *) set_aside "$path" ;;
        esac
    fi || exit
    status=0
done
sync
exit $status
