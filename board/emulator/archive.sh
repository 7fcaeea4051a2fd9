# shellcheck shell=bash
# Makes small container images for `docker load`, with no engine and no registry. Sourced.

# make_archive FILE ARCHITECTURE LAYERS LINES NAME...: an image for each name, which shares no layer with another.
# Each layer adds three files of that many lines to /payload, and FILE.sums has their sums, for md5sum.
make_archive() {
    local file=$1 architecture=$2 layers=$3 lines=$4 scratch name entries=()
    scratch=$(mktemp -d)
    mkdir "$scratch/archive"
    : >"$file.sums"
    for name in "${@:5}"; do
        entries+=("$(archive_image "$name")")
    done
    (IFS=, && echo "[${entries[*]}]") >"$scratch/archive/manifest.json"
    tar -c -f "$file" -C "$scratch/archive" .
    rm -r "$scratch"
}

# archive_image NAME: writes its layers and its configuration, and prints its entry in the manifest.
archive_image() {
    local IFS=, layer part digest digests=() paths=()
    for ((layer = 1; layer <= layers; layer++)); do
        mkdir -p "$scratch/layer/payload"
        for part in a b c; do
            seq -f "$1 $layer $part %g" "$lines" >"$scratch/layer/payload/$layer$part"
        done
        (cd "$scratch/layer" && md5sum payload/*) >>"$file.sums"
        tar -c -f "$scratch/archive/$1-$layer.tar" -C "$scratch/layer" --sort=name --mtime=@0 --owner=0 --group=0 payload
        rm -r "$scratch/layer"
        digest=$(sha256sum <"$scratch/archive/$1-$layer.tar")
        digests+=("\"sha256:${digest%% *}\"") paths+=("\"$1-$layer.tar\"")
    done
    printf '{"architecture":"%s","os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":[%s]}}' \
        "$architecture" "${digests[*]}" >"$scratch/archive/$1.json"
    printf '{"Config":"%s.json","RepoTags":["%s:latest"],"Layers":[%s]}' "$1" "$1" "${paths[*]}"
}
