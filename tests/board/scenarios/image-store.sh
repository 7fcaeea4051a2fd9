# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# An update on containerd's image store that the copies have not followed, and then a damaged database.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

# import VERSION
import() {
    mkdir -p /run/image/bin
    cp /usr/bin/busybox /run/image/bin/
    echo "$1" >/run/image/version
    tar -c -f /run/image.tar -C /run/image bin version
    must docker import /run/image.tar "$1"
}

version_of() { docker run --rm "$1" /bin/busybox cat /version; }

check 'both databases go back together, and status names what that loses'
use_image_store
import old
import steady
must docker run -d --name steady --restart always --stop-timeout 0 steady /bin/busybox sleep 999999
stop_engine
must cp -a $containerd/stoker/copies /root/copies
start_engine
ready docker
import new
must docker create --name app new /bin/busybox true
must docker rmi old
stop_engine
rm -r $containerd/stoker/copies
must cp -a /root/copies $containerd/stoker/copies
echo >$containerd/stoker/copies/changed
damage zeroed $containerd/io.containerd.metadata.v1.bolt/meta.db
start_engine
ready docker
repaired containerd-copy containerd-image-store docker-broken-containers
exits 3 stoker status
shows "any last changes to containerd's images"
shows 'old:latest'
shows 'lost: the container app'

check 'what the update did not touch still runs'
same "$(docker exec steady /bin/busybox cat /version)" steady

check 'both versions can be had again, at the first try'
for version in old new; do
    import $version
    same "$(version_of $version)" $version
done
must docker create --name app new /bin/busybox true

check 'a container whose snapshot is gone is named, and no other'
must stoker acknowledge
must docker run --name marked new /bin/busybox touch /mark
stop_engine
mark=$(find $snapshotter/snapshots -name mark)
must rm -r "${mark%/fs/mark}"
start_engine
ready docker
exits 3 stoker status
shows 'lost: the container marked'
same "$(docker ps -a --format '{{.Names}}' | sort | xargs)" 'app steady'

check 'it is named when only containerd starts again'
must stoker acknowledge
must docker run --name alone new /bin/busybox touch /mark
id=$(docker inspect -f '{{.Id}}' alone | cut -c 1-12) engine=$(field docker pid)
mark=$(find $snapshotter/snapshots -name mark)
must rm -r "${mark%/fs/mark}"
must kill -KILL "$(field containerd pid)"
await prints "lost: the container $id" stoker history
ready containerd
same "$(field docker pid)" "$engine"

check 'a kill of dockerd hides no such container, and a second one finds nothing'
must stoker acknowledge
must docker create --name bereft new /bin/busybox true
must ctr -n moby snapshots rm "$(docker inspect -f '{{.Id}}' bereft)"
must kill -KILL "$engine"
await prints 'bereft' stoker history
ready docker
exits 3 stoker status
same "$(docker ps -a --format '{{.Names}}' | sort | xargs)" 'app steady'
must stoker acknowledge
must kill -KILL "$(field docker pid)"
same "$(docker ps -a --format '{{.Names}}' | sort | xargs)" 'app steady'
must stoker wait --timeout 5m
must stoker status
finish
