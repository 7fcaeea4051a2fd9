# shellcheck shell=dash disable=SC2154,SC2317 source-path=SCRIPTDIR/../board/guest
# Runs in the guest, under the init that the kernel argument board.init names.
. /usr/lib/checks/common.sh

init=$(sed 's/.*board\.init=\([a-z]*\).*/\1/' /proc/cmdline)

service() {
    case $init in
    openrc) rc-service stoker "$1" ;;
    runit) sv -w "$patience" "$1" /etc/sv/stoker ;;
    esac
}

restart_board() {
    case $init in
    busybox) reboot ;;
    openrc) openrc-shutdown --reboot now ;;
    runit) chmod 100 /run/runit.reboot /run/runit.stopit && kill -CONT 1 ;;
    esac
}

if [ "$BOOT" = 2 ]; then
    check 'the reboot waited for a service that takes 25 s to stop, and it is back'
    same "$(cat /root/stops)" stopped
    ready engine
    finish
fi

if [ "$init" = busybox ]; then
    check "with S60stoker a boot script has the service, and the inittab's stoker takes it over"
    is_inits() { readlink "/proc/$(field '' pid)/fd/0" | grep console; }
    await is_inits
    ready engine
    must grep -x "$(field engine pid)" /run/early
fi

check 'init starts stoker, and stoker its service, in a cgroup that has the controllers'
echo 0 >/root/delay
ready engine
engine=$(field engine pid)
case $init in
busybox) same "$(cat /proc/1/comm)" init ;;
*) must grep "$init" /proc/1/comm ;;
esac
same "$(cat "/proc/$engine/cgroup")" 0::/stoker/engine
same "$(cat /sys/fs/cgroup/stoker/engine/memory.max)" max
must stoker status
lacks note:

check 'after each of 12 SIGKILLs and a SIGTERM, stoker is back and the service has the same pid'
for signal in KILL KILL KILL KILL KILL KILL KILL KILL KILL KILL KILL KILL TERM; do
    kill_stoker $signal
    ready engine
    same "$(field engine pid)" "$engine"
done

check 'after reexec of a new binary, stoker and the service have the same pids'
upgrade_stoker
same "$(field engine pid)" "$engine"

if [ "$init" = openrc ]; then
    check "rc-service's reload and reexec disturb nothing"
    must service reload
    must service reexec
    same "$(field engine pid)" "$engine"
fi

if [ "$init" != busybox ]; then
    check "the init's stop ends the service by its own signal and then stoker, and its start begins afresh"
    must service stop
    must not test -d "/proc/$engine"
    same "$(cat /root/stops)" stopped
    exits 4 stoker status
    must service start
    ready engine
    rm /root/stops
fi

echo 25 >/root/delay
sync
next_boot restart_board
