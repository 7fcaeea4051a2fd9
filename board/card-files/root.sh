# shellcheck shell=bash disable=SC2154
# Puts a card's root file system together. Sourced.
#
# Most of its files are hard links into the cache, so they are replaced and never edited.

# put FILE: replaces it with standard input.
put() {
    cat >"$1.new"
    mv "$1.new" "$1"
}

# on_target PROGRAM ARGUMENT...: runs a program of the board's.
on_target() {
    local runner
    read -ra runner < <(runner_of "$target")
    "${runner[@]}" "$@"
}

# make_root FOLDER
make_root() {
    local root=$1 overlay
    say "Assembling the system"
    mkdir "$root"
    cp -al "$userland/." "$kernel/root/." "$root/"
    rm -r "$root"/usr/lib/{raspi-firmware,u-boot}
    configure_packages "$root"
    link_writable_paths "$root"
    install "$stoker" "$root/usr/bin/stoker"
    add_overlay "$root" "$files/root"
    sed "s/@BOARD@/$board/" "$files/root/etc/rauc/system.conf" | put "$root/etc/rauc/system.conf"
    openssl x509 -in "$cert" -out "$root/etc/rauc/keyring.pem"
    printf '%s\n' "CARD_BOARD=$board" "CARD_VERSION=$version" "CARD_BUILT=$(date +%s)" >"$root/etc/card-release"
    add_app "$root"
    for overlay in "${overlays[@]}"; do
        add_overlay "$root" "$overlay"
    done
    add_accounts "$root"
    link_busybox "$root"
    check_configuration "$root"
    check_compose_file "$root"
}

# configure_packages ROOT: what their maintainer scripts would have done.
configure_packages() {
    local name
    for name in ip{,6}tables{,-save,-restore}; do
        ln -sf xtables-nft-multi "$1/usr/sbin/$name"
    done
    # stoker starts RAUC, so the bus must not start a second one.
    rm "$1/usr/share/dbus-1/system-services/de.pengutronix.rauc.service"
    mkdir -p "$1/etc/ssl/certs"
    cat "$1"/usr/share/ca-certificates/mozilla/*.crt | put "$1/etc/ssl/certs/ca-certificates.crt"
}

# link_writable_paths ROOT: see etc/init.d/rcS for what is mounted.
link_writable_paths() {
    mkdir -p "$1"/{dev,proc,sys,run,data,root,tmp,boot/firmware,var/{lib,log,cache},etc/stoker}
    rm -rf "${1:?}"/var/{run,lock,tmp} "${1:?}"/dev/*
    ln -s /run "$1/var/run"
    ln -s /run/lock "$1/var/lock"
    ln -s /tmp "$1/var/tmp"
    ln -s /proc/mounts "$1/etc/mtab"
    ln -s /run/resolv.conf "$1/etc/resolv.conf"
    ln -s /data/machine-id "$1/etc/machine-id"
    ln -s /run/card/watchdog.toml "$1/etc/stoker/15-watchdog.toml"
}

# add_accounts ROOT: the card's accounts join those of an overlay. No account has a password unless that gives it one.
add_accounts() {
    local name
    for name in passwd group; do
        [[ -e $1/etc/$name ]] || touch "$1/etc/$name"
        awk -F : 'NF && !seen[$1]++' "$1/etc/$name" "$files/$name" "$1/usr/share/base-passwd/$name.master" | put "$1/etc/$name"
    done
}

# link_busybox ROOT: busybox stands in for each program that no package has brought, and is always the init.
link_busybox() {
    local name
    for name in init reboot poweroff halt; do
        ln -sf /usr/bin/busybox "$1/usr/sbin/$name"
    done
    for name in $(on_target "$1/usr/bin/busybox" --list); do
        [[ -e $1/usr/bin/$name || -L $1/usr/bin/$name || -e $1/usr/sbin/$name || -L $1/usr/sbin/$name ]] ||
            ln -s busybox "$1/usr/bin/$name"
    done
}

# check_configuration ROOT: a system whose gate would stay shut is not worth a card.
check_configuration() {
    local link=$1/etc/stoker/15-watchdog.toml
    # Its target is written at boot.
    mv "$link" "$work/watchdog-link"
    on_target "$stoker" check --root "$1" >&2 || die "the system's configuration is not valid"
    mv "$work/watchdog-link" "$link"
}
