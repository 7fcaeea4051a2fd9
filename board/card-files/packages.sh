# shellcheck shell=bash disable=SC2034,SC2154
# What a card takes from Debian: its programs, its firmware and its kernel. Sourced.

base_packages=(
    base-files base-passwd busybox-static kmod ca-certificates
    e2fsprogs fdisk util-linux
    docker.io iptables
    chrony dropbear-bin openssh-sftp-server
    rauc-service libubootenv-tool
    raspi-firmware u-boot-rpi
)

# Sets `userland` and `kernel` to folders in the cache.
need_debian() {
    local recipe
    recipe=$(cat "$files"/{packages.sh,boards.sh,initramfs-init} "$repo/board/emulator/debian.sh" | sha256sum)
    kernel=$cache/cards/$board-kernel-${recipe:0:12}
    recipe=$(echo "$suite ${board_packages[*]} ${packages[*]}" | cat - "$files/packages.sh" | sha256sum)
    userland=$cache/cards/$board-root-${recipe:0:12}
    [[ -z $refresh ]] || rm -f "$kernel.done" "$userland.done" "$cache/apt-$suite-$arch/status"
    cached "$userland" fetch_userland
    cached "$kernel" fetch_kernel
}

# fetch_userland FOLDER: no maintainer script runs, so this needs neither root nor an ARM processor.
fetch_userland() {
    local root=$1 mirror=${STOKER_DEBIAN_MIRROR:-$(debian_mirror)} sources source security
    [[ $mirror ]] || die "apt's sources name no Debian mirror: set STOKER_DEBIAN_MIRROR"
    source='deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
    security=${STOKER_DEBIAN_SECURITY_MIRROR:-${mirror%/}-security}
    sources=("$source $mirror $suite main non-free-firmware")
    [[ -z $security_suite ]] || sources+=("$source $security $security_suite main non-free-firmware")
    say "Fetching Debian's programs for $board"
    mkdir -p "$work/debs"
    # shellcheck disable=SC2016 # the hooks' shell expands these
    DEBS=$work/debs mmdebstrap --mode=chrootless --skip=check/chrootless --variant=extract --architectures="$arch" \
        --aptopt='Acquire::Retries "3"' \
        --include="${base_packages[*]} ${board_packages[*]} ${packages[*]}" \
        --setup-hook='for name in bin sbin lib; do mkdir -p "$1/usr/$name" && ln -s "usr/$name" "$1/$name"; done' \
        --extract-hook='cp "$1"/var/cache/apt/archives/*.deb "$DEBS"' \
        "$suite" "$root" "${sources[@]}" </dev/null >"$work/mmdebstrap.log" 2>&1 || {
        grep -E -m 10 '^E:|Depends:|Breaks:|Conflicts:' "$work/mmdebstrap.log" >&2 || tail "$work/mmdebstrap.log" >&2
        die "cannot fetch the packages${packages[*]:+, with ${packages[*]}}, from Debian $suite for $arch"
    }
    drop_systemd "$root"
    [[ -z $compose_suite ]] || fetch_compose "$root"
    mkdir -p "$root/usr/share/card"
    find "$work/debs" -name '*.deb' -exec dpkg-deb --show {} \; | sort >"$root/usr/share/card/packages"
    # The licences stay.
    find "$root/usr/share/doc" -type f ! -name copyright -delete
    rm -rf "$root"/usr/share/{man,locale,info,lintian} "$root"/{etc,var/lib,var/cache}/apt "$root/var/lib/dpkg"
    rm -f "$root"/usr/bin/containerd-{shim,shim-runc-v1,stress} "$root"/etc/{hostname,resolv.conf,fstab}
}

# fetch_compose ROOT: from a later suite. It needs nothing of that suite's.
fetch_compose() {
    local suite=$compose_suite
    update_lists
    (cd "$work/debs" && board_apt apt-get -qq download docker-compose >&2)
    unpack "$1" "$work"/debs/docker-compose_*.deb
}

# drop_systemd ROOT: Debian's rauc depends on it, and runs without it.
drop_systemd() {
    local deb
    for deb in "$work"/debs/{systemd,libsystemd-shared}_*.deb; do
        [[ -e $deb ]] || continue
        dpkg-deb --fsys-tarfile "$deb" | tar -t | grep -v '/$' | (cd "$1" && xargs -d '\n' rm -f)
        rm "$deb"
    done
}

# fetch_kernel FOLDER: root/ has what goes into a slot, and dtbs/ the device trees.
fetch_kernel() {
    local all=$1/all slot=$1/root image release
    say "Fetching the kernel for $board"
    update_lists
    image=$(board_apt apt-cache depends "$kernel_package" | awk '/Depends: linux-image/ { print $2 }')
    mkdir -p "$all" "$1/dtbs" "$slot"/{boot,usr/lib,usr/share/doc}
    (cd "$1" && board_apt apt-get -qq download "$image" busybox-static >&2)
    unpack "$all" "$1"/*.deb
    dpkg-deb --fsys-tarfile "$1"/linux-image*.deb | tar -x -C "$slot" --wildcards './usr/share/doc/*/copyright'
    release=$(ls "$all/usr/lib/modules")

    # A 32-bit kernel is compressed already. U-Boot unpacks a 64-bit one.
    if [[ $arch == arm64 ]]; then gzip -n; else cat; fi <"$all/boot/vmlinuz-$release" >"$slot/boot/vmlinuz"
    find "$all" -name "$dtbs" -exec cp {} "$1/dtbs" \;
    # Graphics, and hardware on buses that these boards lack. The firmware's frame buffer shows the console.
    rm -rf "$all/usr/lib/modules/$release"/kernel/drivers/{gpu,ata,infiniband,nvme,net/ethernet}
    depmod -b "$all" "$release"
    make_initrd "$all" "$release" "$1/initramfs" >/dev/null
    install "$files/initramfs-init" "$1/initramfs/init"
    (cd "$1/initramfs" && find . | cpio -o -H newc -R 0:0 --quiet) | gzip -n >"$slot/boot/initrd"
    mv "$all/usr/lib/modules" "$slot/usr/lib/"
    rm -r "$all" "$1/initramfs" "$1"/*.deb
}
