# shellcheck shell=sh
# No name outlasts the bus, and few daemons ask for theirs again. So each is ended, and
# called anew unless it is one that waits for a call.
for owner in /run/dbus-owner.*; do
    read -r fifo 2>/dev/null <"$owner" || continue
    rm "$owner"
    stoker kill "${owner#*.}" 2>/dev/null
    test ! -p "$fifo" || echo 1<>"$fifo"
done
