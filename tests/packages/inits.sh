# shellcheck shell=bash disable=SC2154
# Boots each init on an emulated board, with the Debian package and the start-up files
# that it ships, installed as docs/images.md says. Sourced.

set_up_busybox() {
    grep -v stoker "$repo/board/guest/etc/inittab" >etc/inittab
    "$files/busybox/add-to-inittab" etc/inittab
    cp "$files/busybox/S60stoker" etc/init.d/
    printf '%s\n' '/etc/init.d/S60stoker start' \
        'stoker wait engine && cat /sys/fs/cgroup/stoker/engine/cgroup.procs >/run/early' >etc/rc.local
}

set_up_openrc() {
    mkdir -p etc/runlevels/{sysinit,boot,default,shutdown}
    cp "$files/openrc/stoker" etc/init.d/
    ln -s /etc/init.d/stoker etc/runlevels/default/
    ln -s /etc/init.d/{board,cgroups} etc/runlevels/boot/
    echo 'rc_cgroup_mode=unified' >etc/rc.conf
    options=(--package openrc --append init=/sbin/openrc-init)
}

set_up_runit() {
    mkdir -p etc/{sv,rcS.d,runit/runsvdir/default}
    cp -R "$files/runit/stoker" etc/sv/
    cp "$files/runit/rc.shutdown" etc/runit/
    ln -s /etc/sv/stoker etc/runit/runsvdir/default/
    ln -s default etc/runit/runsvdir/current
    ln -s /etc/init.d/rcS etc/rcS.d/S01board
    echo "setsid /usr/lib/board/run-script &" >etc/rc.local
    options=(--package runit --package coreutils --append init=/sbin/runit)
}

boots() {
    local init=$1 files=$PWD/usr/share/stoker/init options=()
    dpkg-deb --extract "$(deb_of "$target")" .
    cp -R "$repo/tests/packages/guest/." .
    "set_up_$init"
    "$repo/board/run" --board "$board" --no-engine --stoker none --overlay "$repo/tests/board/guest" --overlay . \
        "${options[@]}" --append "board.init=$init" --log "$repo/target/packages-$init.console" \
        "$repo/tests/packages/init-scenario.sh" | tee "$work/$init.out"
    grep -qx finished "$work/$init.out"
}

part_init() {
    local board=${BOARD:-pi-zero} target=armv6
    [[ $board == pi-zero ]] || target=aarch64
    need_release $target
    check "$1 starts, respawns and shuts down stoker on the $board board" boots "$1"
    sed -n 's/^ok - /    /p' "$work/$1.out"
}

part_busybox() { part_init busybox; }
part_openrc() { part_init openrc; }
part_runit() { part_init runit; }
