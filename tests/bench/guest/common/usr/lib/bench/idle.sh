# shellcheck shell=dash
# idle.sh SECONDS: prints what stoker and all that it starts cost in that time, but for the engine itself.
set -eu
tracing=/sys/kernel/tracing

# Every process in stoker's cgroups that is not one of the engine's daemons.
own_processes() {
    local pid name
    find /sys/fs/cgroup/stoker -name cgroup.procs -exec cat {} + | while read -r pid; do
        read -r name 2>/dev/null <"/proc/$pid/comm" || continue
        case $name in
        dockerd | containerd | containerd-shim*) ;;
        *) echo "$pid" ;;
        esac
    done
}

# of_each FILE: that file of each of those processes.
of_each() { for pid in $(own_processes); do cat "/proc/$pid/$1"; done; }

# A process's counters include those of the children that it has reaped. A tick is 10 ms.
ticks() { of_each stat | sed 's/.*) //' | awk '{ sum += $12 + $13 + $14 + $15 } END { print sum }'; }
written() { of_each io | awk '$1 == "write_bytes:" { sum += $2; found = 1 } END { print sum; exit !found }'; }
card_sectors() { awk '{ print $7 }' /sys/block/mmcblk0/stat; }
daemons() { pidof dockerd containerd; }
uptime() { cut -d ' ' -f 1 /proc/uptime; }

echo "dirty=$(of_each smaps_rollup | awk '$1 == "Private_Dirty:" { sum += $2 } END { print sum }')"

# The kernel numbers address spaces by a keyed hash, and makes the key soon after it has random numbers.
head -c 1 /dev/random >/dev/null
sleep 3

# A check may last a millisecond, which no sampling would see. So the kernel reports each exec, and each
# change in anonymous memory, of these processes and their descendants.
mount -t tracefs tracefs $tracing
echo 8192 >$tracing/buffer_size_kb
echo 1 >$tracing/options/event-fork
echo 'member == 1' >$tracing/events/kmem/rss_stat/filter
own_processes >$tracing/set_event_pid
of_each status | awk '$1 == "Pid:" { pid = $2 } $1 == "RssAnon:" { print "resident", pid, $2 }' >/run/residents
printf '%s\n' kmem:rss_stat sched:sched_process_exec sched:sched_process_fork >$tracing/set_event

engine=$(daemons) sectors=$(card_sectors) bytes=$(written) cpu=$(ticks) began=$(uptime)
sleep "$1"
ended=$(uptime) cpu=$(($(ticks) - cpu)) bytes=$(($(written) - bytes))
echo 0 >$tracing/tracing_on
sync
[ "$(daemons)" = "$engine" ] || { echo 'the engine was restarted' && exit 1; }
grep -qx 'overrun: 0' $tracing/per_cpu/cpu0/stats || { echo 'the trace overflowed' && exit 1; }
! grep -q 'mm_id=0 ' $tracing/trace || { echo 'the trace does not tell processes apart' && exit 1; }

awk "BEGIN { print \"cpu=\" $cpu / ($ended - $began) }"
echo "written=$bytes"
echo "card=$((($(card_sectors) - sectors) * 512))"
awk -f /usr/lib/bench/trace.awk /run/residents $tracing/trace
echo >$tracing/set_event
