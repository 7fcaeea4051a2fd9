# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The balena-engine preset, and its migration from aufs to overlay2.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

root=/var/lib/balena-engine service=balena-engine
app_pid() { docker inspect -f '{{.State.Pid}}' app; }

# The kernel has no aufs, so the layers are laid out on disk as that driver keeps them.
make_aufs() {
    local layer link
    mkdir -p $root/aufs/diff $root/aufs/layers $root/aufs/mnt
    for layer in "$root"/overlay2/*/diff; do
        layer=${layer%/diff}
        for link in $(tr : ' ' 2>/dev/null <"$layer/lower"); do
            readlink "$root/overlay2/$link" | cut -d / -f 2
        done >"$root/aufs/layers/${layer##*/}"
        mv "$layer/diff" "$root/aufs/diff/${layer##*/}"
    done
    rm -r $root/overlay2
    mv $root/image/overlay2 $root/image/aufs
    sed -i 's/"Driver":"overlay2"/"Driver":"aufs"/' $root/containers/*/config.v2.json
}

case $BOOT in
1)
    check 'the engine becomes ready, and runs containers with bounded logs'
    furnish
    nothing_is_lost
    must prints 'max-size:10m' docker inspect -f '{{.HostConfig.LogConfig.Config}}' app
    echo "# $(docker version -f '{{.Server.Version}}')"

    check 'a container outlives SIGKILL of the engine'
    app=$(app_pid)
    kill_job KILL $service
    same "$(app_pid)" "$app"
    has_its_data app

    check 'a reload applies, and one that the engine refuses is rolled back'
    must stoker set engine.labels=a=1
    exits 1 stoker set engine.labels=a=1,a=2
    same "$(docker info -f '{{.Labels}}')" '[a=1]'

    check "the health check finds the engine's containerd under another exec-root"
    printf '%s\n' '[step.probe]' 'run = "on-demand"' \
        'command = ["builtin:balena-probe", "balena-engine"]' >/etc/stoker/50-probe.toml
    must stoker reload-config
    must stoker start probe

    check 'shutdown stops the containers'
    must docker exec app sh -c 'echo written >/in-layer'
    must stoker shutdown
    must not test -d "/proc/$app"
    # The one is the refused reload's.
    same "$(stoker logs $service -n 9999 | grep -c 'did not confirm')" 1
    damage tail $root/network/files/local-kv.db
    damage zeroed $root/volumes/metadata.db $root/containerd/daemon/*/meta.db /etc/balena-engine/key.json
    next_boot reboot
    ;;
2)
    check 'damaged files are repaired, and nothing is lost'
    nothing_is_lost
    repaired balena-copy
    must stoker shutdown
    make_aufs
    layer=$(dirname $root/aufs/diff/*/in-layer)
    for folder in $(seq 300); do
        mkdir -p "$layer/many/$folder"
        (cd "$layer/many/$folder" && seq 200 | xargs touch)
    done
    mkdir -p /etc/default
    echo BALENA_MIGRATE_OVERLAY=1 >/etc/default/balena-engine
    printf '[service.balena-engine]\nslow_after = "10s"\nstuck_after = "15s"\nreboot_after = "15s"\n' >/etc/stoker/50-short.toml
    next_boot reboot
    ;;
3)
    check 'a migration from aufs outlasts stuck_after, reboot_after, a kill of stoker and a reexec, in one start'
    await test -d $root/overlay2.temp
    pid=$(field $service pid) began=$(now)
    kill_stoker KILL
    upgrade_stoker
    must test -d $root/overlay2.temp
    await prints 'migrating from aufs' stoker status
    await not test -d $root/overlay2.temp
    must test $(($(now) - began)) -gt 15
    ready $service
    same "$(field $service pid) $(field $service starts)" "$pid 1"
    must not test -e /run/stoker/$service.migrating
    echo "# $(stoker logs $service | grep -o 'Storage migration finished[^"]*')"

    check 'the containers are back on overlay2, with their data and their own layer'
    nothing_is_lost
    must docker exec app sh -c '[ -s /in-layer ] && [ -e /many/300/200 ]'
    finish
    ;;
*) fail "boot $BOOT is one too many" ;;
esac
