# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Kills a supervisor a thousand times, in cgroups, with a timer, a forking daemon and trials under way.
. /usr/lib/checks/common.sh

# Its own, since init would take a second to start each successor.
export STOKER_RUNTIME_DIR=/run/kills STOKER_CONFIG=/tmp/kills.toml
cat >$STOKER_CONFIG <<'END'
[supervisor]
state_dir = "/var/lib/kills"
cgroup = "kills"

[settings.fleet]
apply = "restart"
keys.name = { type = "string", env = "FLEET" }

[service.daemon]
command = ["sh", "-c", "echo >>/tmp/daemons; setsid sleep 99999 & echo $! >/tmp/daemon.pid"]
ready = "fork"
main_pid_file = "/tmp/daemon.pid"

[service.agent]
command = ["sh", "-c", "case $FLEET in poison*) exit 1 ;; esac; exec sleep 88888"]
settings = ["fleet"]
backoff = { min = "1ms", max = "1ms" }

[step.tick]
command = ["sh", "-c", "mkdir /tmp/ticking || echo >>/tmp/overlaps; echo >>/tmp/ticks; rmdir /tmp/ticking"]
schedule = { every = "1s" }
END

supervise() {
    stoker run 2>/dev/null &
    supervisor=$!
}

settled() { ! grep -q '"previous":{' /var/lib/kills/settings.json 2>/dev/null; }

check 'a thousand kills of the supervisor disturb no timer, daemon or trial'
supervise
await stoker wait
daemon=$(cat /tmp/daemon.pid)
changes=0
awk 'BEGIN { srand(1); for (i = 0; i < 1000; i++) print int(rand() * 250000), int(rand() * 2) }' >/tmp/moments
while read -r pause bad; do
    if settled && stoker wait agent --timeout 1s 2>/dev/null; then
        changes=$((changes + 1))
        [ "$bad" = 1 ] && name=poison || name=sound
        stoker set "fleet.name=$name$changes" >/dev/null 2>&1 &
    fi
    usleep "$pause"
    must kill -KILL "$supervisor"
    wait "$supervisor" 2>/dev/null
    supervise
done </tmp/moments
await settled
await stoker wait
must not prints poison stoker get fleet.name
same "$(field daemon pid)" "$daemon"
same "$(wc -l </tmp/daemons)" 1
same "$(wc -l </sys/fs/cgroup/kills/agent/cgroup.procs)" 1
must not test -e /tmp/overlaps

check "the timer ran $(wc -l </tmp/ticks) times, and $changes changes of settings were begun"
must test "$(wc -l </tmp/ticks)" -gt 10
# A trial ends only when one supervisor has lived to see it pass or fail, so there are few.
must test "$changes" -gt 1
finish
