# shellcheck shell=bash disable=SC2154
# What can be checked of the Buildroot and Yocto recipes without those systems. Sourced.

oelint_version=9.11.2
add_to_inittab=$repo/board/init/busybox/add-to-inittab
inittab_before=('::sysinit:/etc/init.d/rcS' '#::shutdown:/bin/true')
inittab_added=('::respawn:/usr/bin/stoker run' '::shutdown:/usr/bin/stoker shutdown')
inittab_after=('::shutdown:/etc/init.d/rcK' '::shutdown:/bin/umount -a -r')

lines() { printf '%s\n' "$@"; }

inittab_is_edited_once() {
    lines "${inittab_before[@]}" "${inittab_after[@]}" >inittab
    "$add_to_inittab" inittab
    "$add_to_inittab" inittab
    same "$(<inittab)" "$(lines "${inittab_before[@]}" "${inittab_added[@]}" "${inittab_after[@]}")"

    printf %s '::respawn:/usr/bin/stoker run --preset docker' >inittab
    "$add_to_inittab" inittab
    same "$(<inittab)" "$(lines '::respawn:/usr/bin/stoker run --preset docker' "${inittab_added[1]}")"
    refused 'existing inittab' "$add_to_inittab" missing
}

# buildroot SETTING...: configures with Kconfig, and runs the package's hooks on the folder `target`.
buildroot() {
    local external=$work/buildroot/board/buildroot
    lines BR2_PACKAGE_HOST_RUSTC_TARGET_ARCH_SUPPORTS=y BR2_PACKAGE_STOKER=y "$@" >wanted
    for symbol in PACKAGE_{HOST_RUSTC{,_TARGET_ARCH_SUPPORTS},DOCKER_ENGINE,BALENA_ENGINE,CONTAINERD,PODMAN} \
        INIT_{BUSYBOX,OPENRC,SYSTEMD}; do
        printf 'config BR2_%s\n\tbool "%s"\n' "$symbol" "$symbol"
    done >Kconfig
    # shellcheck disable=SC2016 # Kconfig expands it
    sed 's|$BR2_EXTERNAL_STOKER_PATH|'"$external|" "$external/Config.in" >>Kconfig
    CONFIG_='' kconfig-conf --defconfig=wanted Kconfig >&2
    mkdir -p target/{etc/init.d,usr/bin}
    touch target/etc/init.d/{S40network,S60dockerd}
    lines "${inittab_after[@]}" >target/etc/inittab
    make -s -f "$repo/tests/packages/buildroot.mk" "BR2_EXTERNAL_STOKER_PATH=$external"
}

buildroot_with_busybox() {
    local source
    source=$(buildroot BR2_INIT_BUSYBOX=y BR2_PACKAGE_DOCKER_ENGINE=y BR2_PACKAGE_CONTAINERD=y)
    same "${source#* }" "$(git ls-remote "${source% *}" HEAD | cut -f 1)"
    same "$(<target/etc/inittab)" "$(lines "${inittab_added[@]}" "${inittab_after[@]}")"
    same "$(ls target/etc/init.d)" S40network
    test ! -L target/usr/bin/systemctl
    "$repo/dist/x86_64/stoker" check --config target/etc/stoker --json | jq -e .service.docker
}

buildroot_keeps_the_profile() {
    local key value
    buildroot BR2_INIT_BUSYBOX=y BR2_PACKAGE_STOKER_EARLY=y
    cmp target/etc/init.d/S60stoker "$repo/board/init/busybox/S60stoker"
    for key in opt-level lto codegen-units panic; do
        value=$(sed -n "/^\[profile.release]/,/^$/s/^$key = //p" "$repo/Cargo.toml" | tr -d '"')
        grep -wF "CARGO_PROFILE_RELEASE_$(tr a-z- A-Z_ <<<$key)=$value" cargo-env
    done
}

buildroot_with_openrc() {
    same "$(buildroot BR2_INIT_OPENRC=y BR2_PACKAGE_STOKER_SYSTEMCTL=y \
        'BR2_PACKAGE_STOKER_SITE="/srv/stoker.git"' 'BR2_PACKAGE_STOKER_VERSION="v1"')" '/srv/stoker.git v1'
    cmp "target$(readlink target/etc/runlevels/default/stoker)" "$repo/board/init/openrc/stoker"
    same "$(readlink target/usr/bin/systemctl)" stoker
    same "$(readlink target/usr/bin/journalctl)" stoker
    same "$(<target/etc/inittab)" "$(lines "${inittab_after[@]}")"
    # With no preset, the engine is not stoker's.
    test -f target/etc/init.d/S60dockerd
}

install_oelint() {
    make_venv "$1" "oelint-adv==$oelint_version"
}

yocto_layer_is_lint_clean() {
    local layer=$repo/board/meta-stoker
    # The project has no home page or bug tracker to name.
    "$cache/oelint-$oelint_version/bin/oelint-adv" --quiet --release wrynose --hide info --jobs 1 \
        --suppress oelint.var.mandatoryvar.HOMEPAGE "$layer"/recipes-*/*/*.bb "$layer/conf/layer.conf"
}

yocto_recipe_matches_the_source() {
    local recipe=$repo/board/meta-stoker/recipes-containers/stoker/stoker_git.bb file
    grep -xF "PV = \"$version+git\"" "$recipe"
    cd "$repo" || return
    sed -n 's|.*file://\(.*\);md5=\([0-9a-f]*\).*|\2  \1|p' "$recipe" | md5sum --check --strict
    grep -o '[$]{S}/[^ ]*' "$recipe" | while read -r file; do
        test -f "${file#*/}"
    done
}

part_recipes() {
    need_packages git jq kconfig-frontends-nox make
    need_release x86_64
    cached "$cache/oelint-$oelint_version" install_oelint
    snapshot "$work/buildroot"
    check 'add-to-inittab puts stoker before the other shutdown lines, once' inittab_is_edited_once
    check "Buildroot: the hooks set up busybox init, in place of the engine's script" buildroot_with_busybox
    check "Buildroot: the release profile is Cargo.toml's, and stoker can start during rcS" buildroot_keeps_the_profile
    check 'Buildroot: the hooks set up OpenRC and the systemctl link, from a given source' buildroot_with_openrc
    check 'Buildroot: an unknown preset is refused' \
        refused 'use docker, balena-engine, containerd or podman' buildroot 'BR2_PACKAGE_STOKER_PRESET="lxc"'
    check 'Yocto: the layer passes oelint-adv' yocto_layer_is_lint_clean
    check "Yocto: the recipe's version, licence checksums and files match the source" yocto_recipe_matches_the_source
}
