# shellcheck shell=bash disable=SC2034,SC2154
# The data disk of --disk, which nbdkit serves anew for each boot. Sourced.
#
# disk/plugin.py describes the files through which the two talk.

# make_data_disk ROOT: holds what the image has in /var/lib. Sets `data_disk` to its address.
make_data_disk() {
    mkdir "$work/data-disk"
    # A small journal and few inodes keep e2fsck quick, and leave more of the damage to files.
    make_disk "$1/var/lib" "$work/data-disk/image" -b 4096 -N 32768 -J size=4
    find "$1/var/lib" -mindepth 1 -delete
    data_disk="nbd+unix:///?socket=$work/data-disk/socket"
}

# start_data_disk BOOT_NUMBER
start_data_disk() {
    local folder=$work/data-disk code=$repo/board/emulator/disk
    rm -f "$folder"/{socket,pid,cut,report,countdown}
    [[ -z ${next_flushes-} ]] || cut_at_flush "$next_flushes"
    # The plugin is built on Debian's Python, whose library another Python on the path would hide.
    PATH=/usr/bin:/usr/sbin PYTHONPATH=$code PYTHONDONTWRITEBYTECODE=1 \
        nbdkit --exit-with-parent --unix "$folder/socket" --pidfile "$folder/pid" python "$code/plugin.py" \
        "folder=$folder" "kind=$disk_kind" "seed=$seed/$1" "emulator=$work/qemu.pid" 2>"$folder/errors" &
    disk_server=$!
    until [[ -s $folder/pid ]]; do
        kill -0 "$disk_server" 2>/dev/null || data_disk_failed
        sleep 0.02
    done
}

# cut_at_flush COUNT
cut_at_flush() {
    echo "$1" >"$work/data-disk/countdown.new"
    mv "$work/data-disk/countdown"{.new,}
}

# stop_data_disk cut|clean: returns once the disk has suffered what it will.
stop_data_disk() {
    local folder=$work/data-disk
    [[ $1 == clean ]] || touch "$folder/cut"
    kill "$disk_server" 2>/dev/null || true
    wait "$disk_server" || true
    disk_server=
    [[ -e $folder/report ]] || data_disk_failed
    [[ $1 == clean ]] || echo "board-disk $(<"$folder/report")" >>"$log"
}

# For the way out, when the disk's bytes no longer matter.
drop_data_disk() {
    [[ ${disk_server-} ]] || return 0
    kill -KILL "$disk_server" 2>/dev/null || true
    wait "$disk_server" 2>/dev/null || true
}

data_disk_failed() {
    tail -n 20 "$work/data-disk/errors" >&2
    give_up 125 "nbdkit failed"
}
