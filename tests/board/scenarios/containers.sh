# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The care of containers, with the preset alone.
. /usr/lib/checks/common.sh

state() { docker inspect -f "{{.State.$2}}" "$1"; }
is() { [ "$(state "$1" "$2")" = "$3" ]; }
has_new_pid() { is "$1" Running true && [ "$(state "$1" Pid)" != "$2" ]; }

# start NAME POLICY [OPTION...]: it takes SIGHUP, and ends at SIGTERM.
start() {
    local name=$1 policy=$2
    shift 2
    docker run -d --name "$name" --restart "$policy" --tmpfs /scratch "$@" busybox \
        sh -c 'trap : HUP; trap exit TERM; while :; do sleep 9999 & wait; done'
}

# checked NAME COMMAND [OPTION...]
checked() {
    local name=$1 command=$2
    shift 2
    must start "$name" unless-stopped --health-cmd "$command" --health-interval 4s --health-retries 1 "$@"
}

ready docker
if [ "$BOOT" = 1 ]; then
    must import-busybox
    : >/etc/resolv.conf

    check 'name servers that come late reach the containers, with a restart only where it takes one'
    must docker network create own
    must start plain always --network bridge
    must start member always --network own
    must start chooser always --network bridge --dns 192.0.2.99
    plain=$(state plain Pid) member=$(state member Pid)
    echo 'nameserver 192.0.2.53' >/etc/resolv.conf
    await docker exec plain busybox grep -x 'nameserver 192.0.2.53' /etc/resolv.conf
    same "$(state plain Pid)" "$plain"
    await has_new_pid member "$member"
    must docker exec member busybox grep 'ExtServers.*192.0.2.53' /etc/resolv.conf
    exits 1 docker exec chooser busybox grep 192.0.2.53 /etc/resolv.conf
    must docker rm -f member chooser

    check 'a container that was healthy and has hung is restarted, and others are only named'
    checked spared '[ ! -e /scratch/hung ]' --label stoker.restart-unhealthy=false
    checked slow 'echo warming up; exit 1'
    checked meter '[ ! -e /scratch/hung ]'
    for name in spared meter; do await is $name Health.Status healthy; done
    spared=$(state spared Pid) slow=$(state slow Pid) meter=$(state meter Pid)
    must docker exec spared sh -c ': >/scratch/hung'
    await is spared Health.Status unhealthy
    must docker exec meter sh -c ': >/scratch/hung'
    await has_new_pid meter "$meter"
    await is meter Health.Status healthy
    same "$(state spared Pid) $(state slow Pid)" "$spared $slow"
    exits 3 stoker status
    shows 'the container spared is unhealthy'
    shows 'the container slow is unhealthy: warming up'
    must stoker metrics
    shows 'stoker_container_up{name="plain"} 1'
    shows 'stoker_container_up{name="slow"} 0'
    must prints 'the container meter is unhealthy' stoker history
    must docker rm -f spared slow

    check 'a container that a user has paused, stopped or killed is left so, and the system is ok'
    must docker pause meter
    must start parked unless-stopped
    must docker kill -s HUP parked
    must docker stop parked
    must docker kill plain
    must stoker wait --timeout 60s

    check 'a signalled container that then exits is started again'
    must start reloaded unless-stopped
    reloaded=$(state reloaded Pid)
    must docker kill -s HUP reloaded
    await test -s /var/lib/stoker/containers.json
    sleep 5
    must kill -KILL "$reloaded"
    await has_new_pid reloaded "$reloaded"
    same "$(state meter Status) $(state parked Status) $(state plain Status)" 'paused exited exited'

    check 'a signal is remembered across a kill of stoker'
    must docker kill -s HUP reloaded
    await grep "$(state reloaded StartedAt)" /var/lib/stoker/containers.json
    kill_stoker KILL
    mknod /dev/adapter c 1 5
    must start serial always --device /dev/adapter
    must docker rm -f meter plain
    sync
    next_boot power-cut
fi

check 'after a power cut, the signalled container runs and the stopped one does not'
await is reloaded Running true
must is parked Running false

check 'a container whose device is late is named, and starts once that is there'
await prints 'the container serial cannot start: .*/dev/adapter' stoker status
mknod /dev/adapter c 1 5
await is serial Running true
must stoker wait --timeout 60s

check 'a full disk is named'
exits 1 fallocate -l 10G /ballast
dd if=/dev/zero of=/ballast-rest bs=4096 2>/dev/null
await prints "the engine's disk is full" stoker status
rm /ballast /ballast-rest
must stoker wait --timeout 60s

check "a log of runc's that has filled /run is emptied"
log=/run/containerd/io.containerd.runtime.v2.task/moby/$(docker inspect -f '{{.Id}}' serial)/log.json
must mount -o remount,size=16m /run
exits 1 dd if=/dev/zero of="$log" bs=65536
await not test -s "$log"
finish
