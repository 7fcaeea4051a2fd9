# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The main job: whatever is killed, the engine comes back and its container never notices.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh

if [ "$BOOT" = 2 ]; then
    check 'shutdown stopped the container by its own signal, and it is back after the reboot'
    container_returned 1
    check 'the step did not run again, and the history of exits outlasted the reboot'
    same "$(cat /var/lib/migrated)" ran
    must prints SIGKILL stoker history docker
    finish
fi

# The host's docker program and libraries let the container use the API.
engine_runs_a_container -v /usr:/usr:ro -v /usr/lib:/lib:ro

check 'the step ran once, before dockerd'
same "$(cat /var/lib/migrated)" ran

check "live-restore is on, and the user's daemon.json and /etc/default/docker are honoured"
must docker info -f '{{.LiveRestoreEnabled}} {{.Labels}}'
shows 'true [from=default-file]'
must docker network ls
lacks bridge

check 'a client that connects while dockerd is down is answered'
must stoker stop docker
shows 15m
must not pidof dockerd
docker version -f '{{.Server.Os}}' >/run/answer 2>&1 &
client=$!
# A connection that nobody has accepted yet is listed beside the listening socket.
queued() { [ "$(grep -c ' /run/docker.sock$' /proc/net/unix)" -gt 1 ]; }
await queued
must stoker start docker
wait $client
same "$(cat /run/answer)" linux

survives KILL docker
survives TERM docker
survives KILL containerd
engine_is_uncapped /sys/fs/cgroup

check 'the engine is back after 20 kills in a row'
running() { field docker pid | grep '^[0-9]'; }
for _ in $(seq 20); do
    await running
    pid=$output
    must kill -KILL "$pid"
    await has_left docker "$pid"
done
ready docker
container_untouched

[ "$(uname -m)" != armv6l ] || memory_is_within_budget

check 'reexec changes the pid of neither dockerd nor the container'
daemons=$(pidof dockerd containerd)
upgrade_stoker
same "$(field docker pid)" "$(pidof dockerd)"
same "$(pidof dockerd containerd)" "$daemons"

check 'nor does SIGKILL of stoker'
kill_stoker KILL
ready docker
same "$(field docker pid)" "$(pidof dockerd)"
same "$(pidof dockerd containerd)" "$daemons"
container_untouched

check 'after stoker and then dockerd are killed, a container that mounts the socket reaches the API'
kill_job KILL docker
must docker exec app /usr/bin/docker -H unix:///run/docker.sock version -f '{{.Server.Os}}'
same "$output" linux

check 'SIGSTOP of containerd is healed'
pid=$(field containerd pid)
must kill -STOP "$pid"
touch /run/check-containerd
await has_left containerd "$pid"
rm /run/check-containerd
ready containerd
must prints unhealthy stoker events
container_untouched

next_boot reboot
