# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Docker starts on each state that its database of networks has during a boot, and a container's
# start and stop. A power cut can leave any of them, however sound the disk is.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

patience=200
root=/var/lib/docker
database=$root/network/files/local-kv.db
fetch() { timeout 10 wget -q -O - http://127.0.0.1:8080/kept; }

# Bolt's two headers tell a transaction.
keep_states() {
    local last='' now count=0
    while [ ! -e /run/recorded ]; do
        cp $database /run/state
        now=$(head -c 8192 /run/state | md5sum)
        [ "$now" = "$last" ] || cp /run/state /var/states/$((count += 1))
        last=$now
        sleep 0.1
    done
}

record() {
    check 'the states are recorded, from a dockerd whose every transaction is held up'
    ready docker
    echo "# $(dockerd --version)"
    must import-busybox
    mkdir -p /data /var/states
    echo precious >/data/kept
    must docker network create own
    must docker run -d --restart always --name web --network own -v /data:/data -p 127.0.0.1:8080:80 \
        busybox busybox httpd -f -h /data
    pid=$(docker inspect -f '{{.State.Pid}}' web)
    must stoker stop docker
    must kill -KILL "$pid"
    keep_states &
    strace -f --seccomp-bpf -o /dev/null -P $database -e trace=fdatasync -e inject=fdatasync:delay_exit=500000 \
        dockerd --containerd /run/containerd/containerd.sock -H unix:///run/traced.sock >/dev/null 2>&1 &
    await prints precious fetch
    must docker -H unix:///run/traced.sock stop -t 0 web
    : >/run/recorded
    must killall dockerd
    wait
    must test -e /var/states/20
}

if [ "$BOOT" = 1 ]; then
    record
else
    check "on state $((BOOT - 1)), the container serves and nothing is lost"
    await prints precious fetch
    must stoker wait --timeout 60s
    stoker events | grep -E ' (repair|restarting) ' | sed 's/^/# /' | tee -a /var/repairs
    must stoker stop docker
fi

if [ -e "/var/states/$BOOT" ]; then
    cp "/var/states/$BOOT" $database
    forget_copies
    sync
    next_boot power-cut
fi

check 'some of the states took a repair'
must grep docker-stray-bridges /var/repairs
finish
