# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Layers as a power cut leaves them: listed before their files are on disk, or half removed.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh

copies=$root/stoker/copies$root/image layers=$root/image/overlay2/layerdb/sha256

# grow IMAGE FROM: one more layer, with a file of that name.
grow() {
    must docker run --name maker "$2" sh -c "echo whole >/$1"
    must docker commit maker "$1"
    must docker rm maker
}

# record_of FILE: the folder of records of the layer that holds it.
record_of() {
    set -- "$root"/overlay2/*/diff/"$1"
    set -- "$(grep -l "$(basename "${1%/diff/*}")" "$layers"/*/cache-id)"
    echo "${1%/*}"
}

# The image is removed and loaded again, and the engine stops with the copies from before that.
load_again_unflushed() {
    must stoker restart docker
    rm -rf /root/copies
    must cp -a "$copies" /root/copies
    must docker rmi upper
    must docker load -i /root/upper.tar
    stop_engine
    rm -r "$copies"
    must cp -a /root/copies "$copies"
}

# The engine starts without the image, which can be had whole again.
is_mended() {
    local before
    before=$(stoker events | grep -c 'repair.*docker-layers')
    start_engine
    ready docker
    must test "$(stoker events | grep -c 'repair.*docker-layers')" -gt "$before"
    # A pull would take this record for the image, and fetch nothing.
    must not test -e "$root/image/overlay2/imagedb/content/sha256/${id#*:}"
    must docker load -i /root/upper.tar
    same "$(docker run --rm upper busybox cat /lower /upper | xargs)" 'whole whole'
    must docker image inspect beside
    # The folder of the layer that was set aside stays.
    for file in "$root"/overlay2/*/diff/lower; do [ -s "$file" ] || rm "$file"; done
}

ready docker
must import-busybox
grow beside busybox
grow lower busybox
grow upper lower
must docker save -o /root/upper.tar upper
must docker rmi upper lower
must docker load -i /root/upper.tar
id=$(docker image inspect -f '{{.Id}}' upper)

check 'a layer that is short of bytes is set aside, with the images that are made of it and no others'
stop_engine
rm -r "$copies"
damage empty "$root"/overlay2/*/diff/lower
is_mended

check 'so is one that has copies from an earlier pull'
load_again_unflushed
damage empty "$root"/overlay2/*/diff/lower
is_mended

check 'and one whose record has been put back from such a copy'
load_again_unflushed
damage zeroed "$(record_of lower)/cache-id"
is_mended

check 'a layer that was being removed is left to the engine'
before=$(set_aside)
stop_engine
record=$(record_of beside)
must cp -a "$record" "$record-0123-removing"
printf gone >"$record-0123-removing/cache-id"
start_engine
ready docker
same "$(set_aside)" "$before"
same "$(docker run --rm beside busybox cat /beside)" whole
finish
