# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The hardware watchdog. Here the script starts stoker, so that it can also stay away.
. /usr/lib/checks/common.sh

watchdog() { cat "/sys/class/watchdog/watchdog0/$1"; }

start_stoker() {
    stoker run >/dev/console 2>&1 &
    supervisor=$!
    ready daemon
    await prints '^active' watchdog state
}

# Only time can show that a reset does not come.
outlast_timeout() { sleep $(($(watchdog timeout) * 3 / 2)); }

if [ "$BOOT" = 2 ]; then
    check 'a hung stoker resets the board, and nothing did before'
    must test -e /root/reset-expected
    finish
fi

check 'stoker arms the watchdog and feeds it, and no service holds the device'
same "$(watchdog state)" inactive
start_stoker
outlast_timeout
must ls -l "/proc/$(field daemon pid)/fd"
lacks watchdog

check 'it stays armed and fed across reexec'
upgrade_stoker
same "$(watchdog state)" active
outlast_timeout

check 'a killed stoker leaves it armed, and the next one feeds it'
kill -KILL $supervisor
wait $supervisor 2>/dev/null
same "$(watchdog state)" active
start_stoker
outlast_timeout

check 'an exit on SIGTERM disarms it'
kill -TERM $supervisor
wait $supervisor
same "$(watchdog state)" inactive
start_stoker
touch /root/reset-expected
sync
next_boot kill -STOP $supervisor
