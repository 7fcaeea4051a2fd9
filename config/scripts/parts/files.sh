# The files that an engine cannot do without, and how to tell a damaged one. No lock is taken.
# Lists are of lines, and paths in them are relative to /, so that one name serves a file and its copy.

cd / || exit
copies=$root/stoker/copies containerd=$root
[ "$engine" = containerd ] || containerd=$root/containerd/daemon

# Leaves out what is set aside, and a layer that the engine was removing: its next start finishes that.
existing() {
    for file; do
        case $file in *.damaged | *.damaged/* | *.damaged.[0-9]* | */layerdb/*-removing/*) continue ;; esac
        [ -f "$file" ] && echo "${file#/}"
    done
}

# Those that are worth a copy.
records() {
    existing "$containerd"/io.containerd.*/meta*.db
    [ "$engine" = containerd ] && return
    existing "$root"/network/files/local-kv.db "$root"/volumes/metadata.db "$root"/volumes/*/opts.json \
        "$root"/containers/*/*config*.json "$root"/plugins/*/config.json "$root"/swarm/*state.json \
        "$root"/image/*/repositories.json "$root"/image/*/imagedb/content/*/* \
        "$root"/overlay2/*/link "$root"/overlay2/*/lower "$root"/engine-id "$root"/key.json "/etc/$engine/key.json"
    for value in diff size parent cache-id mount-id init-id; do
        existing "$root"/image/*/layerdb/[ms]*/*/$value
    done
}

# Sets $kind to the repair that makes do without the file, if there is one.
kind_of() {
    case /$1 in
    "$root"/buildkit/* | */content/metadata.db | */tasks.db) kind=caches ;;
    */io.containerd.*.db) kind=database ;;
    */local-kv.db) kind=networks ;;
    */volumes/metadata.db) kind=volume-index ;;
    */opts.json) kind=volume-options ;;
    */repositories.json) kind=image-names ;;
    */layerdb/sha256/*/cache-id) kind=layers ;;
    */engine-id | */key.json) kind=identity ;;
    */docker-state.json) kind=swarm ;;
    *) kind= ;;
    esac
}

# 64 bytes from an offset, as 16-bit numbers. Each eight follow their address. Even the smallest od can do this.
# A failure gives one byte.
numbers() { { dd if="$file" bs=64 skip=$(($1 / 64)) count=1 2>/dev/null || echo; } | od -vx; }

# A Bolt database begins with two header pages. One must have the magic number, and name a root page and a list of
# free pages that each begin with their own number. When a tool fails, nothing is known against the file.
# shellcheck disable=SC2046
is_database() {
    local file="$1" at page step IFS=" $nl"
    for at in 0 4096 16384 65536; do
        set -- $(numbers $at)
        case $#:${3-} in 0: | 3:*1) return 0 ;; 37:*) ;; *) break ;; esac
        case ${12}${11} in ed0cdaed) ;; daeded0c) return 0 ;; *) continue ;; esac
        step=$((0x${16}${15}))
        for page in "${21}${20}" "${30}${29}"; do
            [ "$page" = ffffffff ] && continue
            set -- $(numbers $((0x$page * step)))
            case $#:${3-} in 0: | 3:*1) return 0 ;; esac
            [ "${3-}${2-}" = "$page" ] || continue 2
        done
        return 0
    done
    return 1
}

# sift sound|damaged: passes on those of the files that are so. All but databases are one word, or JSON.
# busybox's awk ends a line at a zero byte, so zeros look like empty lines.
# shellcheck disable=SC2013
sift() {
    for file in $(awk -v want="$1" '/[.]db$/ { print; next } {
        text = ""
        while ((status = getline line <$0) > 0 && line != "") text = text line "\n"
        close($0)
        if (/json$|imagedb/) {
            gsub(/\\./, "", text)
            gsub(/"[^"\n]*"/, "0", text)
            sound = text ~ /^[][{}:,0-9a-zE.+ \t\r\n-]*$/ && text ~ /^([[{].*[]}]|null)\r?\n$/
            sound = sound && gsub(/[[{]/, "", text) == gsub(/[]}]/, "", text)
        } else sound = text ~ /^[0-9A-Za-z:\/-]+\n$/
        if (status >= 0 && (sound && !status) == (want == "sound")) print
    }'); do
        case $file in
        *.db) if is_database "$file"; then [ "$1" = sound ]; else [ "$1" = damaged ]; fi || continue ;;
        esac
        echo "$file"
    done
}

# Docker lists a new layer before its files are on disk, and no later pull would mend it. A layer has been flushed
# if the copy of its record names the same folder, which is a new one at each pull. The others must hold as many
# bytes as Docker counted.
short_layers() {
    local flushed
    [ "$engine" = docker ] && [ -d "$copies$root" ] && [ -d "$root/overlay2/l" ] || return
    for file in $(existing "$root"/image/overlay2/layerdb/sha256/*/cache-id); do
        read -r value <"$file"
        if [ -f "$copies/$file" ]; then
            read -r flushed <"$copies/$file"
            [ "$flushed" = "$value" ] && continue
        fi
        value=$root/overlay2/$value
        # shellcheck disable=SC2012
        [ -s "$value/link" ] && { [ -s "$value/lower" ] || [ ! -e "$value/lower" ]; } && ls -AliRn "$value/diff" |
            awk -v size="$(cat "${file%/*}/size")" '$2 ~ /^[-l]/ && !seen[$1]++ { size -= $6 } END { exit (NR && size > 0) }' ||
            echo "$file"
    done
}

has_copy() { [ -f "$copies/$1" ] && [ -n "$(echo "$copies/$1" | sift sound)" ]; }

# set_aside FILE [ln]: renames it to a name that is free, or gives it that name as well.
set_aside() {
    local name="$1.damaged" number=1
    while [ -e "$name" ]; do
        name=$1.damaged.$((number += 1))
    done
    "${2:-mv}" "$1" "$name" && echo "/$1 is kept as /$name"
}
