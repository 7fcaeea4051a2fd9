# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# No default of the preset's stops an engine, or overrules its user. And a container that the engine loses comes back.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh

# restart_with KEYS FLAGS
restart_with() {
    echo "{ $1 \"iptables\": false, \"bridge\": \"none\" }" >/etc/docker/daemon.json
    echo "DOCKERD_ARGS=\"$2\"" >/etc/default/dockerd
    must stoker restart docker
}

logging() {
    docker inspect -f '{{.HostConfig.LogConfig.Type}} {{.HostConfig.LogConfig.Config}}' "$(docker create busybox true)"
}

engine_runs_a_container

check 'a container that is lost while its shim is slow to answer containerd comes back'
shim=$(pidof containerd-shim-runc-v2)
must kill -STOP "$shim"
must stoker restart containerd
kill -CONT "$shim"
await docker exec app true
must not test -d "/proc/$app"

check "the user's log driver, given as a key or as a flag, gets none of the preset's options"
restart_with '"log-driver": "none",' ''
same "$(logging)" 'none map[]'
restart_with '' '--log-driver=local'
same "$(logging)" 'local map[]'

check 'flags and keys that the preset also sets do not clash with it'
restart_with '"hosts": ["fd://"],' '--log-opt max-size=1m --live-restore --containerd /run/containerd/containerd.sock'
same "$(logging)" 'json-file map[max-size:1m]'

check "a shutdown leaves the user's own configuration file alone, and still stops the container by its signal"
echo '{ "live-restore": true, "iptables": false, "bridge": "none" }' >/root/own.json
restart_with '' '--config-file /root/own.json'
await docker exec app true
: >/var/lib/app/stops
must stoker shutdown
must grep -q '"live-restore": true' /root/own.json
kill_stoker TERM
container_returned 1

check 'a member of a swarm starts, without live-restore'
restart_with '"live-restore": false,' ''
must docker swarm init --advertise-addr 127.0.0.1 --listen-addr 127.0.0.1
restart_with '' ''
await prints 'active false' docker info -f '{{.Swarm.LocalNodeState}} {{.LiveRestoreEnabled}}'

check "the engine starts on a read-only /etc, with the data root in Buildroot's DOCKERD_ARGS"
echo 'DOCKERD_ARGS="--data-root /var/lib/other"' >/etc/default/dockerd
rm -f /etc/docker/key.json
must mount --bind /etc /etc
must mount -o remount,bind,ro /etc
must stoker restart docker
same "$(docker info -f '{{.DockerRootDir}} {{.LiveRestoreEnabled}}')" '/var/lib/other true'
await test -e /var/lib/other/stoker/reserve/100
finish
