# shellcheck shell=dash disable=SC2034,SC2154
# A device with something to lose, and ways to damage it. The scenario's overlay moves the data root.

root='/data/engine root'
containerd=/var/lib/containerd
snapshotter=$containerd/io.containerd.snapshotter.v1.overlayfs
service=docker

zero_from() { size=$(stat -c %s "$2") && truncate -s "$1" "$2" && truncate -s "$size" "$2"; }

# damage HOW FILE...
damage() {
    local how="$1" file size
    shift
    for file; do
        must test -s "$file"
        size=$(stat -c %s "$file")
        case $how in
        zeroed) zero_from 0 "$file" ;;
        tail) zero_from 8192 "$file" ;;
        cut) truncate -s 8192 "$file" ;;
        half) truncate -s $((size / 2)) "$file" ;;
        empty) truncate -s 0 "$file" ;;
        garbage) head -c "$size" /usr/bin/busybox >"$file" ;;
        # Each page keeps its number and loses the rest.
        inside)
            for page in $(seq 2 $((size / 4096 - 1))); do
                dd if=/dev/zero of="$file" bs=8 seek=$((page * 512 + 1)) count=511 conv=notrunc 2>/dev/null
            done
            ;;
        esac
    done
}

use_image_store() {
    ready docker
    sed -i 's/{/{ "features": { "containerd-snapshotter": true },/' /etc/docker/daemon.json
    must stoker restart docker
    must prints io.containerd.snapshotter docker info
}

# `app` has a plain volume, and `bound` one with options. `joined` is on a network of the user's.
furnish() {
    ready $service
    must import-busybox
    mkdir -p /data/bound
    echo precious >/data/bound/kept
    must docker volume create --label kind=plain data
    must docker volume create -o type=none -o o=bind -o device=/data/bound bound
    echo precious >"$root/volumes/data/_data/kept"
    must docker network create own
    # The trap lets them stop at once.
    set -- busybox sh -c 'trap exit TERM; sleep 999999 & wait'
    must docker run -d --restart always --name app -v data:/data "$@"
    must docker run -d --restart always --name bound -v bound:/data "$@"
    must docker run -d --restart always --name joined -v data:/data --network own "$@"
}

# has_its_data CONTAINER...
has_its_data() {
    local name
    for name; do
        # shellcheck disable=SC2016
        await prints precious docker exec "$name" sh -c 'read -r line </data/kept; echo "$line"'
    done
}

nothing_is_lost() {
    ready $service
    has_its_data app bound joined
    same "$(docker volume inspect -f '{{.Labels.kind}}' data)" plain
    must docker image inspect busybox
}

stop_engine() {
    must stoker stop $service
    [ $service != docker ] || must stoker stop containerd
}

start_engine() {
    [ $service != docker ] || must stoker start containerd --no-wait
    must stoker start $service --no-wait
}

forget_copies() { rm -r "$root/stoker/copies" && rm -rf $containerd/stoker/copies; }

# leak_ports CONTAINER: leaves it as a power cut in the middle of its start does, with a sandbox that
# lists no endpoint. Returns once stoker has restarted the engine for that.
leak_ports() {
    local supervisor victims offset database=$root/network/files/local-kv.db
    supervisor=$(field '' pid) victims="$(field docker pid) $(docker inspect -f '{{.State.Pid}}' "$1")"
    must kill -STOP "$supervisor"
    # shellcheck disable=SC2086
    must kill -KILL $victims
    for offset in $(strings -t d "$database" | awk '/"Eps"/ { at = $1; sub(/^ *[0-9]+ /, ""); print at + index($0, "\"Eps\"") }'); do
        printf X | dd of="$database" bs=1 seek="$offset" conv=notrunc 2>/dev/null
    done
    forget_copies
    must kill -CONT "$supervisor"
    await prints 'restarting docker, to have it free a port' stoker history
}

set_aside() { find "$root" $containerd -name '*.damaged*' -prune | wc -l; }

# repaired NAME...: status names each of these repairs.
repaired() {
    local name
    output=$(stoker status --json | tr -d ' \n')
    for name; do
        shows "\"name\":\"$name\""
    done
}
