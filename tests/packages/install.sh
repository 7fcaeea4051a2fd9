# shellcheck shell=bash disable=SC2154
# The archives, the Debian packages and `cargo install`, outside the checkout. Sourced.

engine_is_new() {
    local pid
    pid=$(engine_pid) && [[ $pid != "$1" ]]
}

# works STOKER...: it has each preset, and brings a killed service back.
works() {
    local preset pid
    same "$("$@" --version)" "stoker $version"
    mkdir empty
    for preset in "$repo"/config/*.toml; do
        preset=$(basename "$preset" .toml)
        "$@" check --config empty --preset "$preset" --json | jq -e --arg name "$preset" '.service[$name].command'
    done
    supervise "$@"
    pid=$(engine_pid)
    kill -KILL "$pid"
    await engine_is_new "$pid"
    "$@" wait engine --timeout 60s
    pid=$(engine_pid)
    same "$(cat "/proc/$pid/comm")" sleep
    "$@" shutdown
    test ! -d "/proc/$pid"
}

checksums_match() {
    cd "$work/release" || return
    same "$(wc -l <SHA256SUMS)" 8
    sha256sum --check --strict SHA256SUMS
}

archive_is_whole() {
    local file
    tar -x --strip-components=1 -f "$work/release/stoker-$version-$1.tar.gz"
    cmp bin/stoker "$repo/dist/$1/stoker"
    test -x bin/stoker
    diff -r share/stoker/init "$repo/board/init"
    diff -r share/stoker/examples "$repo/config/examples"
    test -x share/stoker/init/runit/stoker/control/t
    for file in stoker/presets/{docker,balena-engine,containerd}.toml man/man1/stoker.1 \
        bash-completion/completions/stoker zsh/site-functions/_stoker fish/vendor_completions.d/stoker.fish \
        doc/stoker/{LICENSE-MIT,LICENSE-APACHE,images.md,licences/musl/copyright}; do
        test -s "share/$file"
    done
    test -s share/doc/stoker/licences/mio-*/LICENSE
}

deb_works() {
    local runner
    read -ra runner < <(runner_of "$1")
    dpkg_in root --install "$(deb_of "$1")"
    cmp root/usr/bin/stoker "$repo/dist/$1/stoker"
    (cd root && md5sum --check --quiet var/lib/dpkg/info/stoker*.md5sums)
    works "${runner[@]}" "$PWD/root/usr/bin/stoker"
}

deb_is_inert() {
    same "$(dpkg-deb --ctrl-tarfile "$(deb_of "$1")" | tar -t | sort | xargs)" './ ./control ./md5sums'
    dpkg-deb --extract "$(deb_of "$1")" .
    same "$(find . ! -type d ! -path './usr/share/*')" ./usr/bin/stoker
    test -z "$(dpkg-deb --field "$(deb_of "$1")" | grep -E '^(Pre-Depends|Depends|Breaks|Conflicts):' | grep -v ': stoker$')"
}

armhf_is_armv6() {
    same "$(dpkg-deb --field "$(deb_of armv6)" Architecture)" armhf
    dpkg-deb --extract "$(deb_of armv6)" .
    readelf -A usr/bin/stoker | grep -E 'Tag_CPU_arch: (v5TE|v6(K|KZ)?)$'
}

armv7_replaces_armv6() {
    dpkg_in root --install "$(deb_of armv6)"
    dpkg_in root --install "$(deb_of armv7)"
    cmp root/usr/bin/stoker "$repo/dist/armv7/stoker"
}

upgrade_disturbs_nothing() {
    local pid
    dpkg_in root --install "$(deb_of x86_64)"
    supervise "$PWD/root/usr/bin/stoker"
    pid=$(engine_pid)
    dpkg_in root --install "$(deb_of x86_64)"
    same "$(readlink "/proc/$supervisor/exe")" "$(pwd -P)/root/usr/bin/stoker (deleted)"
    root/usr/bin/stoker reexec
    same "$(readlink "/proc/$supervisor/exe")" "$(pwd -P)/root/usr/bin/stoker"
    same "$(engine_pid)" "$pid"
}

systemctl_link_works() {
    dpkg_in root --install "$(deb_of x86_64)"
    ln -s "$PWD/root/usr/bin/stoker" systemctl
    supervise "$PWD/root/usr/bin/stoker"
    same "$(./systemctl is-active engine.service)" active
}

removal_keeps_the_configuration() {
    dpkg_in root --install "$(deb_of x86_64)"
    echo 'preset = "docker"' >root/etc/stoker/device.toml
    dpkg_in root --purge stoker
    same "$(find root ! -type d ! -path 'root/var/lib/dpkg/*')" root/etc/stoker/device.toml
}

release_is_repeatable() {
    (umask 077 && "$repo/board/release" --out again armv6)
    (cd "$work/release" && sha256sum --check --strict "$OLDPWD/again/SHA256SUMS")
}

part_release() {
    local target
    need_packages binutils jq qemu-user-static
    need_release armv6 armv7 aarch64 x86_64
    check 'the checksums cover an archive and a package for each target' checksums_match
    for target in armv6 armv7 aarch64 x86_64; do
        check "$target: the archive is whole" archive_is_whole $target
        check "$target: the package runs no script, touches no init and has no systemctl" deb_is_inert $target
        check "$target: installed from the package, stoker has its presets and supervises" deb_works $target
    done
    check 'the armhf package holds no code beyond ARMv6' armhf_is_armv6
    check 'the ARMv7 package takes the place of the ARMv6 one' armv7_replaces_armv6
    check 'after an upgrade of the package, reexec keeps the service' upgrade_disturbs_nothing
    check 'a link called systemctl works' systemctl_link_works
    check "purging the package leaves only the user's configuration" removal_keeps_the_configuration
    check 'a second release, under another umask, has the same checksums' release_is_repeatable
    check 'an unknown target is refused' refused "unknown target 'mips'" "$repo/board/release" mips
}

cargo_install_works() {
    local source=stoker-snapshot-$$
    snapshot "$source"
    cargo install --quiet --locked --git "file://$PWD/$source" --root root stokerd
    # Cargo's own copies go too, so that the binary can lean on no file of the source.
    rm -rf "$source" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$source"-*
    same "$(ls root/bin)" stoker
    works "$PWD/root/bin/stoker"
}

part_cargo() {
    need_packages git jq
    check 'installed by cargo install --git, stoker has its presets and supervises' cargo_install_works
}
