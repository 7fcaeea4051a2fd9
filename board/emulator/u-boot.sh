# shellcheck shell=bash disable=SC2154
# The 64-bit board as a device with two images, which Debian's U-Boot chooses between. Sourced.
#
# Its disks are slot a, slot b, the data, and the variables that U-Boot shares with fw_setenv.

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
    make_disk "$2" "$work/a"
    cp --sparse=always "$work/a" "$work/b"
    make_disk "$work/empty" "$work/data"
    printf '%s\n' slot=a upgrade_available=0 bootcount=0 bootlimit=2 | mkenvimage -s 4096 -o "$work/variables" -
    machine "$work"/{a,b,data,variables}
    qemu+=(-bios "$cache/boards/u-boot-$suite/u-boot.bin" -drive "file=$work/flash,format=raw,if=pflash,index=1")
}

# write_flash KERNEL_ARGUMENTS: U-Boot's own environment.
write_flash() {
    { cat "$repo/board/emulator/u-boot.env" && echo "arguments=$1"; } | mkenvimage -s 0x40000 -o "$work/flash" -
    truncate -s 64M "$work/flash"
}
