# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The engine's own defaults: a bridge, iptables and a published port.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

root=/var/lib/docker
serves() { await prints precious timeout 10 wget -q -O - http://127.0.0.1:8080/kept; }

if [ "$BOOT" = 1 ]; then
    check 'a container on the bridge serves a published port'
    furnish
    echo "# $(dockerd --version), $(containerd --version)"
    must docker run -d --restart always --name web -v data:/data -p 127.0.0.1:8080:80 busybox busybox httpd -f -h /data
    serves
    must prints 'dport 8080' iptables -t nat -S

    for job in docker containerd; do
        check "after SIGKILL of $job, it has the same pid and still serves"
        pid=$(docker inspect -f '{{.State.Pid}}' web)
        kill_job KILL $job
        same "$(docker inspect -f '{{.State.Pid}}' web)" "$pid"
        serves
    done
    stop_engine
    damage zeroed $root/network/files/local-kv.db
    sync
    next_boot power-cut
fi

check 'after damage to the network database it serves again, and the networks are all there'
nothing_is_lost
serves
repaired docker-copy

check 'a port that a running container holds costs the engine no restart'
engine=$(field docker pid)
must docker run -d --restart always --name rival -p 127.0.0.1:8081:80 busybox busybox httpd -f
must docker stop -t 0 rival
must docker run -d --name holder -p 127.0.0.1:8081:80 busybox busybox httpd -f
exits 1 docker start rival
await prints 'rival cannot start: .*port is already allocated' stoker status
sleep 20
same "$(field docker pid)" "$engine"
must docker rm -f rival holder

check 'a port that the engine has leaked is freed'
leak_ports web
serves
finish
