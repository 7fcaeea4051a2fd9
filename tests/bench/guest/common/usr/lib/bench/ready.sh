# shellcheck shell=dash
# Waits for the engine, and prints ready=SECONDS, counted from the start of the kernel.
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
