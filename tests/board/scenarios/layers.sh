# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Layers as a power cut leaves them: listed before their files are on disk, or half removed.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

# grow IMAGE FROM: one more layer, with a file of that name.
grow() {
    must docker run --name maker "$2" sh -c "echo whole >/$1"
    must docker commit maker "$1"
    must docker rm maker
}

# record_of FILE: the folder of records of the layer that holds it.
record_of() {
    set -- "$root"/overlay2/*/diff/"$1"
    set -- "$(grep -l "$(basename "${1%/diff/*}")" "$root"/image/overlay2/layerdb/sha256/*/cache-id)"
    echo "${1%/*}"
}

cut_power() { sync && power-cut; }

load_and_run() {
    must docker load -i /root/upper.tar
    must docker run -d --name app --restart always upper sleep 999999
    same "$(docker exec app busybox cat /lower /upper | xargs)" 'whole whole'
}

# The engine starts without the image and its container, which can be had whole again.
is_mended() {
    ready docker
    repaired docker-layers
    exits 3 stoker status
    shows upper:latest
    shows 'the container app'
    lacks beside
    must not test -e "$root"/overlay2/*/diff/lower
    must stoker acknowledge
    load_and_run
    same "$(docker run --rm beside busybox cat /beside)" whole
}

case $BOOT in
1)
    check 'images are made, saved and loaded'
    ready docker
    must import-busybox
    grow beside busybox
    grow lower busybox
    grow upper lower
    must docker save -o /root/upper.tar upper
    must docker rmi upper lower
    load_and_run
    damage empty "$root"/overlay2/*/diff/lower
    next_boot cut_power
    ;;
2)
    check 'a layer that is short of bytes is freed, with what is made of it and nothing else'
    is_mended
    stop_engine
    damage zeroed "$root"/overlay2/*/diff/lower
    record=$(record_of beside)
    must cp -a "$record" "$record-0123-removing"
    printf gone >"$record-0123-removing/cache-id"
    next_boot cut_power
    ;;
3)
    check 'so is one that has its length and not its data; one that was being removed is left to the engine'
    is_mended
    finish
    ;;
esac
