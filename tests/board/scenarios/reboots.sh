# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# An engine that can never start costs a bounded number of reboots.
. /usr/lib/checks/common.sh

# stays_up WHY: status says why there is no reboot, and restarts go on.
stays_up() {
    local starts
    await prints "$1" stoker status
    starts=$(field docker starts)
    tried_again() { [ "$(field docker starts)" -gt $((starts + 1)) ]; }
    await tried_again
    same "$(find /var/lib -name '*.damaged*' | wc -l)" 0
}

case $BOOT in
1 | 2)
    await prints 'driver not supported\|unknown.*driver' stoker logs docker
    next_boot true
    ;;
3)
    check 'an engine that can never start costs reboots.max reboots, and no file'
    stays_up 'no reboot'
    touch /root/read-only
    next_boot reboot
    ;;
4)
    check 'and none if the state folder is read-only'
    stays_up 'no reboot'
    finish
    ;;
*) fail "boot $BOOT is one too many" ;;
esac
