# shellcheck shell=dash disable=SC2154
# The work in which a cut falls. For each KIND, `round_KIND` does it once, and `resume_KIND` shows
# that the engine can go on from wherever the cut left it.

# flushes_of KIND: about as many as one round, or one boot, takes. A cut comes at any of them.
flushes_of() {
    case $1 in
    boot) echo 110 ;;
    image) echo 60 ;;
    container) echo 80 ;;
    volume) echo 6 ;;
    network) echo 16 ;;
    setting) echo 10 ;;
    esac
}

# gone PATH: removes the thing if it is there.
gone() { api DELETE "$1?force=1" || grep -qiE 'no such|not found' "$reply"; }

# The image's files, as a container sees them, are those of the archive.
loaded_is_whole() {
    rm -rf /run/payload
    api POST '/containers/create?name=scratch' '{"Image":"loaded",'"$program"'}' &&
        api GET '/containers/scratch/archive?path=/payload' && tar -x -f "$reply" -C /run &&
        (cd /run && md5sum -c "$archives/loaded.tar.sums" 2>&1 | grep -v ': OK$' >"$reply"; md5sum -cs "$archives/loaded.tar.sums") &&
        gone /containers/scratch
}

round_image() { api_load "$archives/loaded.tar" && api DELETE /images/loaded; }
resume_image() { api_load "$archives/loaded.tar" && loaded_is_whole && api DELETE /images/loaded; }

round_container() {
    api POST '/containers/create?name=scratch' '{"Image":"standing",'"$program"',
        "HostConfig":{"Binds":['"$program_mount"'],"NetworkMode":"none"}}' &&
        api POST /containers/scratch/start && api DELETE '/containers/scratch?force=1'
}
resume_container() { gone /containers/scratch && round_container; }

round_volume() {
    api POST /volumes/create '{"Name":"scratch","DriverOpts":{"type":"tmpfs","device":"tmpfs"}}' &&
        api DELETE /volumes/scratch
}
resume_volume() { gone /volumes/scratch && round_volume; }

round_network() { api POST /networks/create '{"Name":"scratch"}' && api DELETE /networks/scratch; }
resume_network() { gone /networks/scratch && round_network; }

round_setting() { set_label; }
resume_setting() { set_label; }
