# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Power cuts damage every one of the engine's files at once, and then the disk fills up.
# With board.store=containerd, Docker keeps its images in containerd's store.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

on_image_store() { grep -q board.store=containerd /proc/cmdline; }

damage_all() {
    damage tail "$root/network/files/local-kv.db"
    damage zeroed "$root/volumes/metadata.db" "$root"/buildkit/*.db "$root/volumes/bound/opts.json" \
        $containerd/io.containerd.metadata.v1.bolt/meta.db
    if on_image_store; then
        damage inside $snapshotter/metadata.db
    else
        damage half "$root/image/overlay2/repositories.json"
    fi
}

cut_power() { sync && power-cut; }

case $BOOT in
1)
    check 'logs are bounded, and a reserve is kept'
    ! on_image_store || use_image_store
    furnish
    must prints 'max-size:10m' docker inspect -f '{{.HostConfig.LogConfig.Config}}' app
    must test "$(du -sk "$root/stoker/reserve" | cut -f 1)" -ge 16384
    stop_engine
    damage_all
    damage zeroed "$root"/containers/*/config.v2.json /etc/docker/daemon.json
    must rm "$root"/containers/*/hostconfig.json
    if on_image_store; then
        damage zeroed $snapshotter/snapshots/*/fs/bin/busybox
    else
        damage empty "$root"/overlay2/*/link "$root"/image/overlay2/layerdb/sha256/*/diff
    fi
    next_boot cut_power
    ;;
2)
    check 'with current copies, nothing is lost, and the system is ok'
    nothing_is_lost
    repaired docker-copy docker-caches containerd-copy
    ! on_image_store || repaired containerd-image-store
    must test -e "$root/network/files/local-kv.db.damaged"
    must stoker wait
    must stoker status
    shows daemon.json
    stop_engine
    damage_all
    forget_copies
    fallocate -l $(($(stat -f -c '%f * %S' /) - 30000000)) /ballast
    cat /dev/zero >>/ballast 2>/dev/null
    next_boot cut_power
    ;;
3)
    check 'with no copies and a full disk, the engine is back, and status names each loss'
    ready docker
    repaired containerd-reserve containerd-database docker-networks docker-volume-index
    exits 3 stoker status
    shows 'lost: the networks'
    shows 'lost: the labels of volumes'
    shows 'lost: the options of the volume bound'
    if on_image_store; then
        shows "lost: all of containerd's images"
        must prints 'lost: the containers .*app' stoker status
        check 'the image and the container can be made again, and find their data'
        rm /ballast
        must import-busybox
        must docker run -d --name app -v data:/data busybox sleep 999999
        exits 125 docker run --rm -v bound:/data busybox true
    else
        shows 'lost: the tags of images'
        lacks "containerd's"
        check 'a volume whose options are lost is not replaced by an empty one'
        exits 1 docker start bound
        check 'the containers that needed what was lost are named'
        for name in bound joined; do await prints "the container $name cannot start" stoker status; done
        must docker rm bound joined
    fi
    has_its_data app
    same "$(cat /data/bound/kept)" precious
    check 'no earlier damaged file is overwritten'
    must test -e "$root/network/files/local-kv.db.damaged.2"
    check 'acknowledging makes the system ok, and frees what was kept'
    must stoker acknowledge
    must stoker wait --timeout 60s
    same "$(field '' state) $(find "$root/stoker" $containerd/stoker -path '*/lost/*' | wc -l)" 'ok 0'
    finish
    ;;
esac
