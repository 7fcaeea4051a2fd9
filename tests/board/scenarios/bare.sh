# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The preset with no file at all, on an image with no iptables, and at shutdown no docker command.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh

if [ "$BOOT" = 2 ]; then
    mv /root/docker /usr/bin/
    check 'with no docker command, shutdown stopped the container by its own signal, and it is back'
    container_returned 1
    finish
fi

engine_runs_a_container

check 'the lack of iptables is reported, and the device does not begin to route'
same "$(cat /proc/sys/net/ipv4/ip_forward)" 0
must prints 'iptables is not installed' stoker logs docker

check "a stale pid file that names another process stops neither dockerd nor that process"
must stoker stop docker
sleep 999 &
printf %s $! >/run/docker.pid
must stoker start docker
must kill $!

check 'a shutdown with no docker command leaves no container and no shim'
mv /usr/bin/docker /root/
must stoker shutdown
must not pidof dockerd containerd containerd-shim-runc-v2
must not test -d "/proc/$app"
must stoker logs docker
lacks 'did not confirm'
next_boot reboot
