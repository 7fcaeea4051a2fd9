# shellcheck shell=dash
# What board/demo runs on the board.
set -e

tell() { printf '\n[%3d s] %s\n' "$(cut -d . -f 1 /proc/uptime)" "$*"; }

show() {
    echo "# $*"
    "$@"
}

container_pid() { docker inspect -f '{{.State.Pid}}' app; }

tell "Linux $(uname -r) is up on $(uname -m), and busybox init has started stoker."
until stoker events >/dev/null 2>&1; do sleep 0.2; done
tell "A migration step and containerd come first, and then dockerd."
show stoker wait docker

tell "The app's image is loaded from its archive, and Compose starts its container."
show stoker wait hello
show stoker status
before=$(container_pid)
echo "The container has pid $before."

tell "Killing dockerd. stoker holds its socket, so the next command waits and does not fail."
show kill -KILL "$(cat /run/docker.pid)"
show docker ps --format '{{.Names}}: {{.Status}}'
show stoker wait
show stoker status
show docker exec app sh -c 'echo hello from the container'

after=$(container_pid)
if [ "$after" != "$before" ]; then
    tell "The container's pid has changed from $before to $after. That is a bug."
    exit 1
fi
tell "The engine is back, and the container still has pid $after."

tell "Now the damage of a power cut: the engine's network database is full of zeros."
database=/var/lib/docker/network/files/local-kv.db
stoker stop docker >/dev/null
show dd if=/dev/zero of=$database bs=4096 count=8
stoker start docker --no-wait >/dev/null
show stoker wait
show stoker status
show ls "$database.damaged"
show docker exec app sh -c 'echo hello again'
tell "The file was repaired from the copy of the last good start."

tell "Last, an update of the app to a version that keeps exiting. It has the same tag as the old one."
make-image /var/bad.tar hello:latest bad
if show stoker update hello --compose /usr/share/hello/compose.yaml --images /var/bad.tar; then
    tell "The bad version was kept. That is a bug."
    exit 1
fi
show stoker status
show docker exec app cat /version
tell "The old version runs again, and that took no archive and no network."
