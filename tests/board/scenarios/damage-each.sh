# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Each kind of damage on its own, and what only looks like damage.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

# mended REPAIR HOW FILE...
mended() {
    local repair="$1" before
    shift
    check "$1: ${2#"$root"/}, by $repair"
    before=$(stoker events | grep -c "repair.*$repair")
    stop_engine
    damage "$@"
    case $repair in *-copy) ;; *) forget_copies ;; esac
    start_engine
    ready $service
    case $repair in
    *-copy | *-caches | *-identity | containerd-*) nothing_is_lost ;;
    *) has_its_data app ;;
    esac
    must test "$(stoker events | grep -c "repair.*$repair")" -gt "$before"
}

# fails_for_now WORDS: the engine fails several times, and then nothing has been set aside.
fails_for_now() {
    local starts
    starts=$(field "$service" starts)
    start_engine
    await prints "$1" stoker logs $service -n 20
    has_failed() { [ "$(field "$service" starts)" -ge $((starts + 3)) ]; }
    await has_failed
    same "$(set_aside)" 0
}

furnish
networks=$root/network/files/local-kv.db volumes=$root/volumes/metadata.db names=$root/image/overlay2/repositories.json
meta=$containerd/io.containerd.metadata.v1.bolt/meta.db

check 'an idle engine, whose checks run each minute, writes nothing to the disk'
sectors() { sync && awk '$3 == "vda" || $3 == "mmcblk0" { print $10 }' /proc/diskstats; }
is_quiet() { before=$(sectors) && sleep 130 && [ "$(sectors)" = "$before" ]; }
await is_quiet

check 'a database that is locked costs no file'
stop_engine
touch /run/locked
flock "$volumes" sh -c 'while [ -e /run/locked ]; do sleep 1; done' &
fails_for_now 'volume store metadata database.*timeout'
rm /run/locked
nothing_is_lost

check 'nor does a read-only disk'
stop_engine
must mount --bind /data /data
must mount -o remount,bind,ro /data
fails_for_now 'ead-only file system'
must test -d "$root/stoker/reserve"
must mount -o remount,bind,rw /data
nothing_is_lost

check 'nor does a full disk, for which the reserves are released'
stop_engine
fallocate -l $(($(stat -f -c '%f * %S' /) - 30000000)) /ballast
cat /dev/zero >>/ballast 2>/dev/null
rm -r $containerd/stoker/reserve && cat /dev/zero >>/ballast 2>/dev/null
must stoker start containerd --no-wait
start_engine
nothing_is_lost
repaired $service-reserve
same "$(set_aside)" 0
must prints 'full' stoker status

check 'the reserve comes back once there is room'
must not test -d "$root/stoker/reserve"
rm /ballast
await test -e "$root/stoker/reserve/100"

for how in zeroed garbage tail cut inside; do
    mended $service-copy $how "$networks"
done
for how in garbage inside; do
    mended $service-copy $how "$volumes"
done
for how in empty zeroed half; do
    mended $service-copy $how "$names"
done
mended $service-copy zeroed "$root/volumes/bound/opts.json"
mended $service-copy empty "$root"/containers/*/hostconfig.json
mended $service-copy zeroed "$root"/image/overlay2/imagedb/content/sha256/*[0-9a-f]
for how in zeroed tail inside; do
    mended containerd-copy $how $meta
    mended $service-caches $how "$root"/buildkit/*.db
done
mended containerd-database zeroed $meta
for file in "$root/engine-id" /etc/docker/key.json; do
    [ ! -e "$file" ] || mended $service-identity zeroed "$file"
done

mended $service-volume-index inside "$volumes"
mended $service-image-names empty "$names"
mended $service-networks inside "$networks"
finish
