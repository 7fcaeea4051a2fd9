# shellcheck shell=sh
# Waits until the job itself has the name $1, and leaves word of that for end-owners.sh.
# $2 is its FIFO, if it is to run without being called.
# It asks less often after a while, since that takes time from a slow start.
command -v dbus-send >/dev/null || exit 0
tries=0
until
    pid=$(dbus-send --system --print-reply=literal --dest=org.freedesktop.DBus / \
        org.freedesktop.DBus.GetConnectionUnixProcessID "string:$1" 2>/dev/null) && pid=${pid##* } &&
        { [ "$pid" = "$MAINPID" ] || grep -qs ") . [0-9]* [0-9]* $MAINPID " "/proc/$pid/stat"; }
do
    sleep $(((tries += 1) > 3 ? 3 : 1))
done
echo "$2" >"/run/dbus-owner.$STOKER_JOB" || true
