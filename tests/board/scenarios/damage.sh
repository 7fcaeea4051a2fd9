# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Power cuts damage every one of the engine's files at once, and then the disk fills up.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

damage_all() {
    damage tail "$root/network/files/local-kv.db"
    damage zeroed "$root/volumes/metadata.db" "$root"/buildkit/*.db "$root/volumes/bound/opts.json" \
        $containerd/io.containerd.metadata.v1.bolt/meta.db
    damage half "$root/image/overlay2/repositories.json"
}

cut_power() { sync && power-cut; }

case $BOOT in
1)
    check 'logs are bounded, and a reserve is kept'
    furnish
    must prints 'max-size:10m' docker inspect -f '{{.HostConfig.LogConfig.Config}}' app
    must test "$(du -sk "$root/stoker/reserve" | cut -f 1)" -ge 16384
    stop_engine
    damage_all
    damage zeroed "$root"/containers/*/config.v2.json /etc/docker/daemon.json
    damage empty "$root"/overlay2/*/link "$root"/image/overlay2/layerdb/sha256/*/diff
    next_boot cut_power
    ;;
2)
    check 'with copies from the last good start, nothing is lost'
    nothing_is_lost
    repaired docker-copy docker-caches containerd-copy
    must test -e "$root/network/files/local-kv.db.damaged"
    must prints daemon.json stoker status
    stop_engine
    damage_all
    forget_copies
    fallocate -l $(($(stat -f -c '%f * %S' /) - 30000000)) /ballast
    cat /dev/zero >>/ballast 2>/dev/null
    next_boot cut_power
    ;;
3)
    check 'with no copies and a full disk, the container is back with its data'
    ready docker
    has_its_data app
    repaired containerd-reserve containerd-database docker-networks docker-volume-index docker-image-names
    check 'no earlier damaged file is overwritten'
    must test -e "$root/network/files/local-kv.db.damaged.2"
    check 'a volume whose options are lost is not replaced by an empty one'
    repaired docker-volume-options
    exits 1 docker start bound
    same "$(cat /data/bound/kept)" precious
    finish
    ;;
esac
