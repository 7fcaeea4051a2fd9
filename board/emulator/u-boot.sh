# shellcheck shell=bash disable=SC2154
# The 64-bit board as a device with two images, which Debian's U-Boot chooses between. Sourced.
#
# Its disks are slot a, slot b, the data, and the variables that U-Boot shares with fw_setenv.
#
# An overlay may bring a boot script of its own, /boot/u-boot.env, with the first values of the variables in
# /boot/variables. The board is then laid out for a real updater: see small_slots.

fetch_u_boot() {
    update_lists
    mkdir -p "$1"
    (cd "$1" && board_apt apt-get -qq download u-boot-qemu >&2)
    dpkg-deb --fsys-tarfile "$1"/*.deb | tar -x -C "$1" --strip-components=5 ./usr/lib/u-boot/qemu_arm64/u-boot.bin
    rm "$1"/*.deb
}

# two_slots KERNEL_FOLDER ROOT: makes the disks, and sets `qemu`.
two_slots() {
    need_packages u-boot-tools
    cached "$cache/boards/u-boot-$suite" fetch_u_boot
    cp "$1/vmlinuz" "$1/initrd" "$2/boot/"
    mkdir -p "$work/empty" "$2/data"
    cp "$repo/board/emulator/u-boot.env" "$work/u-boot.env"
    if [[ -f $2/boot/u-boot.env ]]; then
        cat "$2/boot/u-boot.env" >>"$work/u-boot.env"
        mkenvimage -s 4096 -o "$work/variables" "$2/boot/variables"
        small_slots "$2"
    else
        printf '%s\n' slot=a upgrade_available=0 bootcount=0 bootlimit=2 | mkenvimage -s 4096 -o "$work/variables" -
        make_disk "$2" "$work/a"
        cp --sparse=always "$work/a" "$work/b"
    fi
    make_disk "$work/empty" "$work/data"
    machine "$work"/{a,b,data,variables}
    qemu+=(-bios "$cache/boards/u-boot-$suite/u-boot.bin" -drive "file=$work/flash,format=raw,if=pflash,index=1")
    # U-Boot names the root. RAUC would go by the first of two.
    kernel_args=${kernel_args/root=\/dev\/vda/}
}

# small_slots ROOT: an emulated updater needs minutes for a whole image. So the slots are two small partitions of
# the first disk, with all but /usr and /boot, which they share on the second. The second slot is empty, as it
# leaves a factory. The first one's file system is also kept as /usr/lib/board/slot.ext4, to make updates from.
small_slots() {
    local slot=$work/slot image=$1/usr/lib/board/slot.ext4 as_root=()
    ((EUID == 0)) || as_root=(fakeroot)
    need_packages fdisk
    mkdir -p "$slot"/usr/{bin,sbin} "$slot/shared"
    tar -c -C "$1" --exclude=./usr --exclude=./boot . | tar -xp -C "$slot"
    cp "$1/usr/bin/busybox" "$slot/usr/bin/"
    ln -s busybox "$slot/usr/bin/ash"
    install "$repo/board/emulator/u-boot.init" "$slot/usr/sbin/init"
    truncate -s 12M "$image"
    "${as_root[@]}" mke2fs -q -t ext4 -d "$slot" "$image" >&2
    truncate -s 64M "$work/a"
    printf '%s\n' 1MiB,16MiB 17MiB,16MiB | sfdisk -q "$work/a"
    dd if="$image" of="$work/a" bs=1M seek=1 conv=notrunc status=none
    make_disk "$1" "$work/b"
}

# write_flash KERNEL_ARGUMENTS: U-Boot's own environment. Of two lines for one variable, the last counts.
write_flash() {
    { cat "$work/u-boot.env" && echo "arguments=$1"; } | mkenvimage -s 0x40000 -o "$work/flash" -
    truncate -s 64M "$work/flash"
}
