# shellcheck shell=bash disable=SC2154
# Assembles a disk image from cached parts and overlay folders. Sourced.

# A short name for a recipe, so that a change to it is not hidden by the cache.
recipe() {
    echo "$* $suite $arch $kernel_package ${root_modules[*]}" |
        cat - "$repo"/board/emulator/{debian.sh,initramfs-init} | sha256sum | cut -c 1-12
}

# Sets `kernel` to the folder that make_kernel fills.
need_kernel() {
    kernel=$cache/boards/$board-kernel-$(recipe)
    cached "$kernel" make_kernel
}

# make_tree FOLDER PACKAGE...: its files are hard links into the cache. Replace them; never edit them.
make_tree() {
    local root=$1 userland
    shift
    userland=$cache/boards/$board-root-$(recipe "$@")
    cached "$userland" make_userland "$@"
    mkdir -p "$root"/{dev,proc,sys,run,root,boot,mnt,etc,var/lib,var/log}
    install -d -m 1777 "$root/tmp" "$root/var/tmp"
    cp -al "$userland/." "$kernel/root/." "$root/"
    [[ ! -d $root/usr/lib64 ]] || ln -s usr/lib64 "$root/lib64"
    rm -rf "$root/var/run"
    ln -s /run "$root/var/run"
}

# add_overlay FOLDER OVERLAY
add_overlay() {
    tar -c -C "$2" --owner=0 --group=0 --mode=go-w . | tar -x -C "$1" --keep-directory-symlink --no-overwrite-dir
}

# make_disk FOLDER FILE [MKE2FS_OPTION...]: sparse, and a power of two as an SD card must be.
make_disk() {
    local as_root=()
    ((EUID == 0)) || as_root=(fakeroot)
    truncate -s 2G "$2"
    "${as_root[@]}" mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=1 "${@:3}" -d "$1" "$2" >&2
}
