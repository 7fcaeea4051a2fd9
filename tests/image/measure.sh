# shellcheck shell=dash
# Prints how long the init took to start everything, and what it holds afterwards, as INIT.NAME=NUMBER lines.

init=stoker
grep -q image.init=systemd /proc/cmdline && init=systemd

# Both commands sleep until the last job is up, once there is somebody to ask.
if [ $init = stoker ]; then
    until [ -S /run/stoker/control ]; do sleep 1; done
    stoker wait >/dev/null || exit
else
    until [ -S /run/systemd/private ]; do sleep 1; done
    systemctl is-system-running --wait >/dev/null || systemctl --failed --no-legend
fi
read -r now _ </proc/uptime
docker version >/dev/null || exit
sleep 10
for process in /proc/[0-9]*; do
    read -r name 2>/dev/null <"$process/comm" || continue
    case $name in
    stoker | step-runner | init | systemd | systemd-journal) cat "$process/smaps_rollup" ;;
    esac
done | awk -v init=$init -v now="$now" -v began="$(cat /run/began)" '
    $1 == "Private_Dirty:" { dirty += $2 }
    $1 == "Pss:" { pss += $2 }
    END { print init ".boot=" now - began; print init ".dirty=" dirty + 0; print init ".pss=" pss + 0 }'
