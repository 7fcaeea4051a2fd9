# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Versions of an app that differ in more than their images.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh
. /usr/lib/checks/apps.sh

ready gateway
terms 15s 30s
must docker exec "$(container web)" sh -c 'echo precious >/own/kept'
mkdir -p /var/updates

check 'an anonymous volume comes back with its service, after a bad version that has renamed it'
sed 's/^  web:/  renamed:/; s/!= bad/= bad/' $compose >/var/updates/renamed.yaml
exits 1 stoker update gateway --compose /var/updates/renamed.yaml
same "$(docker exec "$(container web)" cat /own/kept 2>&1) $(docker ps -aq | wc -l)" 'precious 3'

check 'a mount from a folder that does not outlast a reboot is refused'
sed 's|volumes: .data:/data.$|volumes: [data:/data, ./conf:/conf]|' $compose >/run/compose.yaml
exits 2 stoker update gateway --compose /run/compose.yaml
shows '/run/conf, which would be gone after a reboot'

check 'a task finishes once, and a daemon with no restart policy is started again after docker stop'
# shellcheck disable=SC2016 # Compose expands it.
sed '/^  side:/,/^volumes:/ s/restart: always/shm_size: ${SIZE:-1m}/
    s/trap exit TERM/trap "exit 0" TERM/
    s|^volumes:|  task: { image: "base:1", network_mode: none, volumes: [data:/data], command: [sh, -c, "echo ran >>/data/task"] }\n&|' \
    $compose >/var/updates/task.yaml
must stoker update gateway --compose /var/updates/task.yaml
side=$(pids side)
must docker stop "$(container side)"
await prints 'side.* has exited with status 0' stoker history
ready gateway
must test "$(pids side)" != "$side" -a "$(pids side)" != 0
same "$(cat $data/task)" ran

check 'a setting that Compose refuses is taken back with its cause'
echo 'settings.fleet.keys.size = { type = "string", env = "SIZE" }' >/etc/stoker/30-size.toml
terms 2s 10m
side=$(pids side)
exits 1 timeout 400 stoker set fleet.size=much
shows shm_size
ready gateway
same "$(pids side)" "$side"

[ $engine = docker ] || finish
check 'a port that the engine has leaked is freed, and no other container is disturbed'
sed 's|^  web:|&\n    ports: ["127.0.0.1:8080:80"]|' $compose >/var/updates/port.yaml
must stoker update gateway --compose /var/updates/port.yaml
others=$(pids db side)
leak_ports "$(container web)"
await docker exec "$(container web)" cat /version
ready gateway
same "$(pids db side)" "$others"
finish
