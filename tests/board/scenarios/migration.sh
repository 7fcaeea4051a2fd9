# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The example that moves the data root, with the power cut in each of its stages.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh

engine_is_held_back() {
    same "$(field docker reason_code)" needs
    must not pidof dockerd
}

case $BOOT in
1)
    engine_runs_a_container -v notes:/notes
    must docker exec app sh -c 'echo volume >/notes/note; echo layer >/note'

    check 'the step refuses to move the data of a running engine'
    install -D /examples/move-data-root /usr/libexec/move-data-root
    exits 1 /usr/libexec/move-data-root /var/lib/docker /data/docker
    shows 'in use'
    echo containerd >/var/lib/containerd/note
    cp /examples/move-data-root.toml /etc/stoker/
    touch /root/slow-copy /root/hold-removal
    next_boot reboot
    ;;
2)
    check 'while the data is being copied, status shows it and the engine waits'
    await prints copying stoker status
    await prints . find /data/docker.partial -type f
    engine_is_held_back
    rm /root/slow-copy
    sync
    next_boot power-cut
    ;;
3)
    check 'after a power cut the copy is resumed, and the engine still waits'
    await prints removing stoker status
    must prints resuming stoker logs move-data-root
    engine_is_held_back
    rm -r /root/hold-removal /var/lib/docker/image
    sync
    next_boot power-cut
    ;;
4)
    check 'after a power cut with the original half removed, the container runs from the new root with its data'
    container_returned 1
    same "$(docker info -f '{{.DockerRootDir}}')" /data/docker
    same "$(docker exec app busybox cat /note /notes/note | xargs)" 'layer volume'
    must rmdir /var/lib/docker

    check "containerd's root has moved too"
    same "$(cat /data/containerd/note)" containerd
    must test /var/lib/containerd/note -ef /data/containerd/note
    finish
    ;;
esac
