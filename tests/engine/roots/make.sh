# shellcheck shell=dash
# Made the data roots beside it, under Docker 26.1 and stoker 0.1.0, whose copies they hold:
#   board/run --board arm64 tests/engine/roots/make.sh >out
#   sed -n 's/^overlay2 //p' out | base64 -d >overlay2.tar.gz      and the same for image-store

furnish() {
    local long
    long=/run/l/$(printf 'long%.0s' $(seq 30))
    mkdir -p /run/l/bin /run/l/etc "$long"
    echo 'precious data' >/run/l/etc/version
    seq 2000 >/run/l/bin/tool
    : >/run/l/empty
    ln -sf tool /run/l/bin/link
    ln -f /run/l/bin/tool /run/l/bin/hard
    echo deep >"$long/é"
    echo upper >/run/upper
    echo other >/run/other
    tar -c -C /run/l . | docker import - base
    docker create --name maker base /bin/tool
    docker cp /run/upper maker:/upper
    docker commit maker upper
    docker rm maker
    tar -c -C /run other | docker import - other
    docker volume create --label kind=plain data
    docker volume create -o type=none -o o=bind -o device=/srv bound
    docker network create own
    docker create --name app --restart always -v data:/data upper /bin/tool
    docker create --name beside -v bound:/data other /other
    docker cp /run/upper app:/kept
}

# print_roots LABEL
print_roots() {
    stoker stop docker
    stoker stop containerd
    rm -rf /var/lib/*/stoker/reserve
    tar -c -C /var/lib docker containerd | gzip | base64 | sed "s/^/$1 /"
}

until stoker events >/dev/null 2>&1; do sleep 1; done
stoker wait docker
furnish
print_roots overlay2

rm -rf /var/lib/docker /var/lib/containerd
echo '{ "iptables": false, "bridge": "none", "features": { "containerd-snapshotter": true } }' >/etc/docker/daemon.json
stoker start containerd
stoker start docker
furnish
print_roots image-store
