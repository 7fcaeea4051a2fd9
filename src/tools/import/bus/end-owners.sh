# shellcheck shell=sh
# No name outlasts the bus, and few daemons ask for theirs again. So each is ended, and called anew.
for owner in /run/dbus-owner.*; do
    read -r name 2>/dev/null <"$owner" || continue
    rm "$owner"
    stoker kill "${owner#*.}" 2>/dev/null
    test ! -p "/run/dbus-call.$name" || echo 1<>"/run/dbus-call.$name"
done
