# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# config/examples/unattended.toml with the real U-Boot and two slots. board.stages=N ends it early.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh
. /usr/lib/checks/slots.sh

sit_out_a_broken_image
stage=$(cat /data/stage 2>/dev/null || echo 0)
last=$(sed -n 's/.*board\.stages=\([0-9]*\).*/\1/p' /proc/cmdline)

# settles_in SLOT
settles_in() {
    same "$slot" "$1"
    ready docker
    await docker exec app true
    await off_trial
    same "$(cat /var/lib/app/kept)" precious
}

# next_stage IMAGE [COMMAND...]
next_stage() {
    [ "$stage" != "$last" ] || finish
    rm -f /data/seen
    install_image "$1"
    shift
    "$@"
    echo $((stage + 1)) >/data/stage
    next_boot reboot
}

case $stage in
0)
    engine_runs_a_container
    echo precious >/var/lib/app/kept
    next_stage good
    ;;
1)
    check 'a good image is confirmed'
    settles_in b
    await prints '"state": *"confirmed"' stoker status --json
    same "$(variable bootcount)" 0
    next_stage broken
    ;;
2)
    check 'an image whose engine never comes up is tried once, and the old one is back with the engine up'
    settles_in b
    same "$(cat /data/seen)" broken
    next_stage hanging
    ;;
3)
    check 'an image that hangs before stoker runs uses up its attempts, and the old one is back with the engine up'
    settles_in b
    same "$(xargs </data/seen)" 'hung hung'
    next_stage good touch /data/cut-after-write
    ;;
4)
    if [ -e /data/cut-after-write ]; then
        check 'stoker begins to confirm'
        sleep $patience
        fail 'it did not'
    fi
    check 'a power cut in the middle of a confirmation ends in the new image, confirmed'
    settles_in a
    next_stage broken touch /data/cut-after-write
    ;;
5)
    check 'a power cut between a rejection and its reboot ends in the old image'
    must not test -e /data/cut-after-write
    settles_in a
    next_stage good power-cut next 2
    ;;
6)
    check 'a power cut early in the boot, and then one in each trial, end in the old image'
    if [ "$slot" = b ]; then
        ready containerd
        current='' && next_boot power-cut
    fi
    settles_in a
    finish
    ;;
esac
