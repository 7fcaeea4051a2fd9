# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The podman preset.
. /usr/lib/checks/common.sh

api() { podman --url unix:///run/podman/podman.sock "$@"; }
running() { podman ps --format '{{.Names}}' | sort | xargs; }

# container NAME POLICY OPTION...: it stops only for its own signal, and leaves a note when it does.
container() {
    local name="$1" policy="$2"
    shift 2
    must api run -d --name "$name" --restart "$policy" --network none --stop-signal USR1 -v /root:/app "$@" busybox \
        sh -c "trap 'echo $name >>/app/stops; exit' USR1; sleep 999999 & wait"
}

if [ "$BOOT" = 2 ]; then
    check 'shutdown stopped each container by its own signal, and those that should be are back'
    same "$(sort /root/stops | xargs)" 'always once unless'
    ready podman
    same "$(running)" 'always unless'

    check 'they are also back when stoker starts again after a shutdown, in the same boot'
    must stoker shutdown
    must not pidof conmon
    kill_stoker TERM
    ready podman
    same "$(running)" 'always unless'

    check "a user's own bound on logs takes the preset's away"
    printf '[containers]\nlog_size_max = 20000\n' >/etc/containers/containers.conf
    must stoker restart podman
    must not test -e /etc/containers/containers.conf.d/00-stoker.conf
    finish
fi

check 'the API answers, and runs containers'
ready podman
mkdir -p /run/image/bin
for program in sh sleep; do cp /usr/bin/busybox /run/image/bin/$program; done
tar -c -C /run/image -f /run/image.tar bin
must podman import /run/image.tar busybox
container always always --health-cmd 'test ! -e /app/sick' --health-interval 5s --health-retries 1
container unless unless-stopped
container halted unless-stopped
container once no
must api stop halted
rm /root/stops

check "a container's health check is run, though that of another hangs"
container hanging no --health-cmd 'sleep 999999' --health-interval 1s --health-timeout 1h
health() { podman inspect -f '{{.State.Health.Status}}' always; }
await prints '^healthy' health
must api rm -f -t 0 hanging

check 'a container that turns unhealthy is restarted, and one that was stopped has not failed'
touch /root/sick
await prints 'restarting the container always' stoker events
rm /root/sick
await prints 'the container always is running' stoker events
same "$(cat /root/stops) $(field podman starts)" 'always 1'
rm /root/stops
must stoker history
lacks halted

check 'the containers outlive SIGKILL of the service'
pid=$(podman inspect -f '{{.State.Pid}}' always)
kill_job KILL podman
same "$(api inspect -f '{{.State.Pid}}' always)" "$pid"
same "$(running)" 'always once unless'

check 'logs are bounded, also for a container that the podman command starts'
# shellcheck disable=SC2016
must podman run -d --name talker --network none busybox sh -c 'l=x; for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13; do l=$l$l; done
    i=0; while [ $((i += 1)) -le 1600 ]; do echo $l; done'
same "$(podman wait talker)" 0
size=$(stat -c %s "$(podman inspect -f '{{.HostConfig.LogConfig.Path}}' talker)")
must test "$size" -gt 0 -a "$size" -le 10485760
next_boot reboot
