# shellcheck shell=dash
# Runs on the board beside any contender, and prints NAME=NUMBER lines.
set -eu

sh /usr/lib/bench/ready.sh

# Lets the contender hear of it, and come to rest.
sleep 6
for process in /proc/[0-9]*; do
    read -r name 2>/dev/null <"$process/comm" || continue
    case $name in
    stoker | runsvdir | runsv | svlogd | systemd | systemd-journal) cat "$process/smaps_rollup" ;;
    esac
done | awk '$1 == "Private_Dirty:" { dirty += $2 } $1 == "Pss:" { pss += $2 }
    END { print "dirty=" dirty + 0; print "pss=" pss + 0 }'
du -sk /run/stoker /run/log 2>/dev/null | awk '{ sum += $1 } END { print "tmpfs=" sum + 0 }'
