# shellcheck shell=bash disable=SC2154
# The app of a card: the user's compose file, or else the example. Sourced.

# Stops at an archive that Docker could not load, or whose programs the board could not run.
check_images() {
    local archive manifest config found wanted=${arch/armel/arm}
    for archive in "${images[@]}"; do
        manifest=$(member "$archive" manifest.json) || die "$archive has no manifest.json: make it with 'docker save'"
        while read -r config; do
            found=$(member "$archive" "$config" | grep -oP '"architecture":\s*"\K[^"]*') || continue
            [[ $found == "$wanted" || $found == arm ]] ||
                die "$archive has an image for $found: pull or build it with --platform linux/${wanted/%arm/arm/v6}"
        done < <(grep -oP '"Config":\s*"\K[^"]*' <<<"$manifest")
    done
}

# member ARCHIVE NAME: prints that file.
member() { tar -x -O -f "$1" "$2" 2>/dev/null || tar -x -O -f "$1" "./$2" 2>/dev/null; }

# add_app ROOT
add_app() {
    if [[ $compose ]]; then
        add_compose_file "$1"
    elif [[ $example ]] && ! overlay_has_app; then
        add_example "$1"
    fi
}

overlay_has_app() {
    local overlay
    for overlay in "${overlays[@]}"; do
        ! grep -rqs '^[[:space:]]*\[app[].]' "$overlay/etc/stoker" || return 0
    done
    return 1
}

# add_compose_file ROOT
add_compose_file() {
    local archive path list='' count=0
    install -D -m 644 "$compose" "$1/usr/share/app/compose.yaml"
    for archive in "${images[@]}"; do
        path=/usr/share/app/images-$((++count)).tar
        install -m 644 "$archive" "$1$path"
        list+="${list:+, }\"$path\""
    done
    printf '%s\n' '[app.app]' 'compose = "/usr/share/app/compose.yaml"' "images = [$list]" >"$1/etc/stoker/50-app.toml"
}

# check_compose_file ROOT: by the card's own Compose. Settings give it variables only on the device, so a file
# is refused only if it is wrong both with them unset and with them left as they are written.
check_compose_file() {
    local file=$1/usr/share/app/compose.yaml errors
    local config=(-L "$1" "$1/usr/libexec/docker/cli-plugins/docker-compose" -p app -f "$file" config --quiet)
    [[ $compose ]] || return 0
    errors=$(on_target "${config[@]}" --no-interpolate 2>&1) || on_target "${config[@]}" 2>/dev/null ||
        die "Compose refuses $compose: ${errors//"$file"/$compose}"
}

# add_example ROOT: its image is the board's own busybox, so it needs no registry.
add_example() {
    local archive=$work/example layer=$work/example-layer digest
    install -D -m 644 "$files/example/compose.yaml" "$1/usr/share/hello/compose.yaml"
    install -m 644 "$files/example/hello.toml" "$1/etc/stoker/50-hello.toml"
    install -D "$1/usr/bin/busybox" "$layer/bin/busybox"
    install "$files/example/serve" "$layer/bin/serve"
    ln -s busybox "$layer/bin/sh"
    # A tmpfs takes the mode of the folder that it covers.
    install -d -m 1777 "$layer/tmp"
    mkdir "$archive"
    tar -c -f "$archive/layer.tar" -C "$layer" --sort=name --mtime=@0 --owner=0 --group=0 bin tmp
    digest=$(sha256sum <"$archive/layer.tar")
    printf '{"architecture":"%s","os":"linux","config":{"Cmd":["/bin/serve"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
        "${arch/armel/arm}" "${digest%% *}" >"$archive/config.json"
    echo '[{"Config":"config.json","RepoTags":["stoker-hello:1"],"Layers":["layer.tar"]}]' >"$archive/manifest.json"
    tar -c -f "$1/usr/share/hello/images.tar" -C "$archive" --mtime=@0 --owner=0 --group=0 manifest.json config.json layer.tar
}
