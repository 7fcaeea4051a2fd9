# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# stoker as the real PID 1, on a kernel with no cgroups mounted.
. /usr/lib/checks/common.sh

parent_of() { awk '$1 == "PPid:" { print $2 }' "/proc/$1/status"; }

orphans_are_reaped() {
    orphans=$(for _ in $(seq 30); do sh -c 'sleep 999 >/dev/null & echo $!'; done)
    for pid in $orphans; do
        same "$(parent_of "$pid")" 1
    done
    # shellcheck disable=SC2086 # one word a pid
    must kill $orphans
    for pid in $orphans; do
        await not test -e "/proc/$pid"
    done
}

check 'as PID 1, and with no cgroups, stoker runs and restarts its services'
ready daemon
same "$(field '' pid)" 1
must not grep cgroup /proc/mounts
kill_job KILL daemon

check 'it reaps orphans that it never started'
orphans_are_reaped

check 'and does so after reexec'
daemon=$(field daemon pid)
upgrade_stoker
orphans_are_reaped
same "$(field daemon pid)" "$daemon"

check "a service runs as its user, without stoker's protection from the OOM killer"
ready guest
same "$(stat -c %U:%G "/proc/$(field guest pid)")" nobody:nogroup
same "$(cat "/proc/$(field guest pid)/oom_score_adj")" 0
must test "$(cat /proc/1/oom_score_adj)" -lt 0
finish
