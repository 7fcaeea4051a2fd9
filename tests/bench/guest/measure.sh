# shellcheck shell=dash
# Runs on the board beside any contender, and prints NAME=NUMBER lines.
set -eu

sh /usr/lib/bench/ready.sh

# Lets the contender hear of it, and come to rest.
sleep 6
for process in /proc/[0-9]*; do
    read -r name 2>/dev/null <"$process/comm" || continue
    case $name in
    stoker | helper | engine-watch | runsvdir | runsv | svlogd | systemd | systemd-journal) cat "$process/smaps_rollup" ;;
    esac
done | awk '$1 == "Private_Dirty:" { dirty += $2 } $1 == "Pss:" { pss += $2 } $1 == "Pss_Anon:" { anonymous += $2 }
    END { print "dirty=" dirty + 0; print "pss=" pss + 0; print "anonymous=" anonymous + 0 }'
# With the pages that it shares with its forks, which are not private.
for process in /proc/[0-9]*; do
    [ "$(cat "$process/comm" 2>/dev/null)" != stoker ] || awk '$1 == "Anonymous:" { print "alone=" $2 }' "$process/smaps_rollup"
done
du -sk /run/stoker /run/log 2>/dev/null | awk '{ sum += $1 } END { print "tmpfs=" sum + 0 }'
