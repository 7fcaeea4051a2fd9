# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# An app of three containers, through the real Compose.
. /usr/lib/checks/common.sh
. /usr/lib/checks/apps.sh

if [ "$BOOT" = 1 ]; then
    check 'the first boot loads the images from their archives, and starts the containers in their order'
    ready gateway
    [ ! -e /etc/stoker/05-store.toml ] || must prints io.containerd.snapshotter docker info
    must stoker wait --timeout 60s
    must test -e /run/after-app
    serves 1
    must test -e $data/db -a ! -e $data/early
    exits 1 pidof docker-compose
    await prints 'web.* | serving version 1 at nowhere' stoker logs gateway
    must stoker status --json
    shows '"app":"gateway"'
    must docker exec "$(container web)" sh -c 'echo precious >/data/kept; echo precious >/own/kept'
    others=$(pids db side)

    check 'a container that dies is started again, and no other'
    web=$(pids web)
    must kill -KILL "$web"
    await prints 'web.* has exited with status 137' stoker history
    ready gateway
    must test "$(pids web)" != "$web"
    same "$(pids db side)" "$others"

    check 'a good update under the same tag is kept, and replaces only its container'
    must update 2
    serves 2
    same "$(pids db side) $(image_count)" "$others 3"

    check 'a bad update is undone with no archive, outlasts a kill of stoker, and admits no second'
    rm /var/updates/2.tar
    terms 20s 45s
    update bad >/run/verdict 2>&1 &
    updater=$!
    await is_on_trial
    exits 2 stoker update gateway --compose $compose
    shows 'another update is on trial'
    kill_stoker KILL
    wait $updater
    same $? 1
    must grep 'the new version is undone, since it was not sound within 45s' /run/verdict
    serves 2
    same "$(pids db side) $(image_count)" "$others 3"
    must stoker status
    shows 'the last update of gateway: the new version is undone'

    terms 10m 10m
    update 3 >/dev/null 2>&1 &
    await prints 'serving version 3' stoker logs gateway
    sync
    next_boot power-cut
fi

check 'after a cut during a trial the old version runs, in its order, with its volumes'
ready gateway
serves 2
must test -e $data/db -a ! -e $data/early
same "$(docker exec "$(container web)" cat /data/kept /own/kept | xargs)" 'precious precious'
must stoker wait --timeout 60s
must prints 'the device has restarted during its trial' stoker status
finish
