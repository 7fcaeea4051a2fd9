# shellcheck shell=bash disable=SC2154
# Fetches Debian packages for the selected board, and unpacks them. Sourced.
# apt works on private lists, so this needs no root, chroot or foreign architecture.

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(COMPONENT)' |
        awk '$1 ~ /\/debian\/?$/ && $2 == "main" && !seen++ { print $1 }'
}

# board_apt apt-get|apt-cache ARGUMENT...
board_apt() {
    local state=$cache/apt-$suite-$arch
    "$1" -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Acquire::Languages=none \
        -o Acquire::Retries=3 -o APT::Sandbox::User=root -o APT::Install-Recommends=false -o Debug::NoLocking=true \
        -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none" \
        -o "Dir::Etc::PreferencesParts=$state/none" -o "Dir::State=$state" \
        -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" "${@:2}"
}

# Refreshes the lists once a day: a mirror drops the versions that old lists name.
update_lists() {
    local state=$cache/apt-$suite-$arch mirror=${STOKER_DEBIAN_MIRROR:-$(debian_mirror)}
    [[ $mirror ]] || die "apt's sources name no Debian mirror: set STOKER_DEBIAN_MIRROR"
    mkdir -p "$state"/{none,lists/partial,archives/partial}
    (
        flock 7
        [[ -z $(find "$state/status" -mtime -1 2>/dev/null) ]] || exit 0
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
        touch -d @0 "$state/status"
        board_apt apt-get -qq --error-on=any update >&2
        touch "$state/status"
    ) 7>"$state/update.lock"
}

# unpack FOLDER DEB...: over merged-/usr links, and without running any maintainer script.
unpack() {
    local root=$1 deb folder
    for folder in bin sbin lib; do
        mkdir -p "$root/usr/$folder"
        ln -sfn "usr/$folder" "$root/$folder"
    done
    for deb in "${@:2}"; do
        dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$root" --keep-directory-symlink \
            --exclude=./usr/share/{doc,man,locale,info}
    done
}

# make_userland PACKAGE... FOLDER: those packages and all that they depend on.
make_userland() {
    local root=${*: -1} packages=("${@:1:$#-1}")
    say "Fetching ${packages[*]} for $board"
    update_lists
    mkdir -p "$root/debs/partial"
    board_apt apt-get -qq -y --download-only -o "Dir::Cache::archives=$root/debs" install "${packages[@]}" >&2
    unpack "$root" "$root"/debs/*.deb
    rm -r "$root/debs"
}

# make_kernel FOLDER: vmlinuz, initrd, any device tree, and the modules under root/.
make_kernel() {
    local out=$1 image version modules
    say "Fetching the kernel for $board"
    update_lists
    image=$(board_apt apt-cache depends "$kernel_package" | awk '/Depends: linux-image/ { print $2 }')
    mkdir -p "$out/root/usr/lib" "$out/all"
    (cd "$out" && board_apt apt-get -qq download "$image" busybox-static >&2)
    unpack "$out/all" "$out"/*.deb
    version=$(ls "$out/all/usr/lib/modules")
    modules=$out/all/usr/lib/modules/$version/kernel

    cp "$out/all/boot/vmlinuz-$version" "$out/vmlinuz"
    find "$out/all" -name bcm2835-rpi-zero.dtb -exec cp {} "$out" \;
    # Drivers for hardware that is not emulated would only slow every image down.
    find "$modules/drivers" "$modules/drivers/net" -mindepth 1 -maxdepth 1 -type d \
        ! -name block ! -name virtio ! -name watchdog ! -name net -prune -exec rm -r {} +
    rm -rf "$modules/sound"
    depmod -b "$out/all" "$version"
    make_initrd "$out/all" "$version" "$out/initramfs" >"$out/initrd"
    mv "$out/all/usr/lib/modules" "$out/root/usr/lib/"
    rm -r "$out/all" "$out/initramfs" "$out"/*.deb
}

# make_initrd TREE KERNEL_VERSION SCRATCH_FOLDER: prints the archive.
make_initrd() {
    local module count=10
    mkdir -p "$3"/{bin,dev,proc,root,modules}
    cp "$1/usr/bin/busybox" "$3/bin/"
    cp "$repo/board/emulator/initramfs-init" "$3/init"
    modprobe -C /dev/null -d "$1" -S "$2" -a --show-depends "${root_modules[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            count=$((count + 1))
            xz -dcf "$module" >"$3/modules/$count.ko"
        done
    (cd "$3" && find . | cpio -o -H newc -R 0:0 --quiet)
}
