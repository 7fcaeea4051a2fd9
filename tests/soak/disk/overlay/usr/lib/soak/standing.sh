# shellcheck shell=dash disable=SC2154
# The things that a device keeps: how they are made, and how to tell that one is gone.
#
# The container `runner` runs on the network `ownnet`, with the volumes `plainvol` and `boundvol`.
# `sleeper` is never started. Both are made from the image `standing`, which has a second tag.

# The program comes from the system disk, where no damage reaches it.
program='"Cmd":["/busybox","sleep","9999999"]'
program_mount='"/usr/bin/busybox:/busybox:ro"'

# note_id NAME: keeps the short id from the last reply, by which a loss may name the thing.
note_id() { reply_field Id | sed 's/^sha256://' | cut -c 1-12 >"$books/$1.id"; }
id_of() { cat "$books/$1.id"; }

# runner_root: prints the folder in which the running container's files are seen.
runner_root() {
    api GET /containers/runner/json && replied '"Running":true' && echo "/proc/$(reply_field Pid)/root"
}

make_standing() {
    local root
    mkdir -p "$books/bound"
    echo precious >"$books/bound/kept"
    api_load "$archives/standing.tar" && api GET /images/standing/json && note_id standing &&
        api POST '/images/standing/tag?repo=second-tag' &&
        api POST /volumes/create '{"Name":"plainvol","Labels":{"kind":"plain"}}' &&
        api POST /volumes/create '{"Name":"boundvol","DriverOpts":{"type":"none","o":"bind","device":"'"$books"'/bound"}}' &&
        api POST /networks/create '{"Name":"ownnet"}' &&
        api POST '/containers/create?name=sleeper' '{"Image":"standing",'"$program"'}' && note_id sleeper &&
        api POST '/containers/create?name=runner' '{"Image":"standing",'"$program"',"HostConfig":{
            "Binds":['"$program_mount"',"plainvol:/plain","boundvol:/bound"],
            "NetworkMode":"ownnet","RestartPolicy":{"Name":"always"}}}' && note_id runner &&
        api POST /containers/runner/start && root=$(runner_root) &&
        echo precious >"$root/plain/kept" && echo precious >"$root/own" &&
        set_label
}

# Whatever of this fails, make_standing finds out.
remove_standing() {
    local path
    for path in containers/runner containers/sleeper volumes/plainvol volumes/boundvol networks/ownnet \
        "images/$(id_of standing)"; do
        api DELETE "/$path?force=1"
    done
}

# The setting is a counter. After a cut it lies between the last value acknowledged and the last one tried.
set_label() {
    local next=$(($(cat "$books/tried") + 1))
    keep tried $next
    stoker set engine.labels=count=$next >"$reply" 2>&1 && keep acknowledged $next
}
current_label() { stoker get engine.labels | sed -n 's/^count=\([0-9]*\)$/\1/p'; }

# Each of the functions below prints a line for a finding: CLASS|WHAT|PATTERN.
#   missing   status must have a loss that matches the pattern
#   bytes     the damage is inside a volume or a container's own layer, which stoker does not guard
#   forgot    the setting has gone back to a value that it had since the last boot
survey() {
    survey_image
    survey_volumes
    api GET /networks/ownnet || echo 'missing|the network ownnet|ownnet|the networks'
    has_container sleeper
    if has_container runner; then survey_runner; fi
    survey_setting
}

image_names() { echo "standing|second-tag|$(id_of standing)"; }

survey_image() {
    if ! api GET "/images/$(id_of standing)/json"; then
        echo "missing|the image standing|$(image_names)"
    elif ! replied '"standing:latest"' || ! replied '"second-tag:latest"'; then
        echo "missing|a tag of the image standing|the tags of images|$(image_names)"
    fi
}

survey_volumes() {
    if ! api GET /volumes/plainvol; then
        echo 'missing|the volume plainvol|plainvol'
    elif ! replied '"kind":"plain"'; then
        echo 'missing|the label of plainvol|plainvol|labels of volumes'
    fi
    api GET /volumes/boundvol || echo 'missing|the volume boundvol|boundvol'
}

has_container() {
    api GET "/containers/$1/json" && replied "\"Id\":\"$(id_of "$1")" && return
    echo "missing|the container $1|$1|$(id_of "$1")"
    return 1
}

is_precious() { [ "$(cat "$1" 2>/dev/null)" = precious ]; }

survey_runner() {
    local root
    if ! root=$(within 15 runner_root); then
        # The loss of anything that it needs accounts for this.
        echo "missing|the process of runner ($(reply_field Error | tr -d '|'))|runner|$(id_of runner)|the networks|ownnet|plainvol|boundvol|$(image_names)"
        return
    fi
    is_precious "$root/bound/kept" || echo 'missing|the mount of boundvol|boundvol'
    is_precious "$root/plain/kept" || echo 'bytes|the data in plainvol|'
    is_precious "$root/own" || echo "bytes|the data in runner's own layer|"
    (cd "$root" && md5sum -cs "$archives/standing.tar.sums" 2>/dev/null) ||
        echo "missing|the content of the image standing|$(image_names)"
}

survey_setting() {
    local value acknowledged
    value=$(current_label) acknowledged=$(cat "$books/acknowledged")
    if [ "${value:-0}" -lt "$(cat "$books/settled")" ] || [ "$value" -gt "$(cat "$books/tried")" ]; then
        echo "missing|the setting ('$value', and not $acknowledged)|setting"
    elif [ "$value" -lt "$acknowledged" ]; then
        echo "forgot|the setting ($value, and not $acknowledged)|setting"
    fi
}
