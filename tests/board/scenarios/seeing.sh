# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# What happened while nobody watched: a crash, a power cut, a clock that is set late, an OOM kill.
. /usr/lib/checks/common.sh

if [ "$BOOT" = 3 ]; then
    check 'after a reboot, status gives its reason, and the last lines are those of the shutdown'
    ready docker
    must prints 'the last boot ended with a reboot: for the test' stoker status
    must stoker logs docker --boot -1
    shows 'Daemon shutdown complete'
    finish
fi

if [ "$BOOT" = 2 ]; then
    check 'after a crash and a power cut, one command shows when, why, the last lines, and the unclean end'
    ready docker
    output=$(stoker status docker)
    echo "$output" | cut -c 1-150 | sed 's/^/# /'
    shows 'the last boot ended uncleanly'
    must stoker history docker
    shows "$(cat /root/crashed-on)T"
    shows 'docker: was killed by SIGKILL'
    shows 'API listen on'
    shows 'ended uncleanly'
    must prints 'API listen on' stoker logs docker --boot -1
    must prints 'docker: was killed by SIGKILL' stoker events --boot -1
    next_boot stoker reboot --reason 'for the test'
fi

check 'lines from before the clock was set have their true date'
ready docker
must date -s '2031-05-06 07:00:00'
must stoker logs -t docker
same "$(echo "$output" | cut -c 1-10 | uniq)" 2031-05-06
same "$(stoker events | cut -c 1-10 | uniq)" 2031-05-06

check "busybox syslogd, started late, files each job's lines under its name"
must syslogd -O /run/messages
await grep -q ' daemon.info docker: .*API listen on' /run/messages
await grep -q ' daemon.info containerd: ' /run/messages
await grep -q ' daemon.info stoker: docker: ready' /run/messages
await grep -q ' daemon.info ab: 12 34:56:78 docker: forged' /run/messages

check "usage counts the engine's processes"
must test "$(field docker memory_bytes)" -gt 10000000
must test "$(field docker tasks)" -gt 3
must test "$(field docker cpu_ms)" -gt 0

check 'an OOM kill is told from any other SIGKILL'
must stoker start hog --no-wait
await prints 'from the kernel: out of memory' stoker history hog
date +%F >/root/crashed-on
sync
kill_job KILL docker
must stoker history docker
lacks 'out of memory'

next_boot power-cut 60
