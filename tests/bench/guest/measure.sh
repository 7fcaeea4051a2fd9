# shellcheck shell=dash
# Runs on the board beside any contender, and prints NAME=NUMBER lines.
set -eu

engine_log() {
    if [ -d /run/systemd/system ]; then
        journalctl -o cat -u docker
    else
        cat /run/stoker/jobs/docker/log.* /run/log/docker /run/log/docker/current 2>/dev/null
    fi
}

# The time is dockerd's own, so looking seldom costs no precision and takes little from the boot.
until line=$(engine_log | grep 'API listen on'); do
    sleep 3
done
stamp=${line#*time=\"}
stamp=$(echo "${stamp%%Z*}" | tr T ' ')

# systemd sets the date, so the line's age is taken from the uptime.
: >/run/now
read -r uptime _ </proc/uptime
now=$(stat -c %y /run/now)
seconds() { echo "$(date -u +%s -d "${1%.*}").${1#*.}"; }
awk "BEGIN { print \"ready=\" $uptime - ($(seconds "${now% *}") - $(seconds "$stamp")) }"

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
