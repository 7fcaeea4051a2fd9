# shellcheck shell=bash disable=SC2154
# A card's file systems, and the image that holds them. Sourced.

fat_mib=60
least_data_mib=384

# Leaves the keys of --ssh-key in $work/ssh-keys, read as the card itself reads them.
read_ssh_keys() {
    sh "$files/root/usr/lib/card/read-keys" "${ssh_keys[@]}" >"$work/ssh-keys" || die "--ssh-key takes a public key"
    [[ -s $work/ssh-keys || ${#ssh_keys[@]} == 0 ]] || die "there is no key in ${ssh_keys[*]}"
}

# make_boot_files ROOT FOLDER: what goes on the FAT partition. An overlay's /boot/firmware moves there.
make_boot_files() {
    local fat=$2 firmware=$userland/usr/lib/raspi-firmware
    mkdir "$fat"
    cp "$firmware"/{bootcode.bin,start{,_cd}.elf,fixup{,_cd}.dat} "$userland/usr/lib/u-boot/$u_boot/u-boot.bin" \
        "$kernel"/dtbs/* "$files"/fat/* "$fat/"
    cp "$userland/usr/share/doc/raspi-firmware/copyright" "$fat/firmware-licence.txt"
    [[ $arch != arm64 ]] || echo arm_64bit=1 >>"$fat/config.txt"
    echo "console=tty0 console=$serial,115200 quiet card.watchdog=on" >"$fat/cmdline.txt"
    sed "s/@BOOT@/$boot_command/" "$files/boot.cmd" >"$work/boot.cmd"
    mkimage -A "${arch/armel/arm}" -T script -C none -d "$work/boot.cmd" "$fat/boot.scr" >/dev/null
    mkenvimage -s 0x4000 -o "$fat/uboot.env" "$files/u-boot.env"
    cp -R "$1/boot/firmware/." "$fat/"
    find "$1/boot/firmware" -mindepth 1 -delete
    [[ ! -s $work/ssh-keys ]] || cp "$work/ssh-keys" "$fat/builder.pub"
}

# make_slot ROOT FILE: no larger than its files need, since an update writes all of it.
make_slot() {
    local as_root=() inodes mib
    ((EUID == 0)) || as_root=(fakeroot)
    inodes=$(find "$1" | wc -l)
    mib=$(find "$1" -printf '%s\n' | awk '{ blocks += int(($1 + 4095) / 4096) } END { print int(blocks * 1.02 / 256) + 8 }')
    mib=$((mib + inodes / 4096))
    ((mib <= slot_mib)) || die "the system takes $mib MiB, and a slot has $slot_mib: raise --slot-size, which only new cards take up"
    say "The system takes $mib of a slot's $slot_mib MiB"
    mkdir -p "${2%/*}"
    "${as_root[@]}" mke2fs -q -t ext4 -b 4096 -m 0 -N $((inodes + 256)) -O ^has_journal,^resize_inode -d "$1" "$2" "${mib}M" >/dev/null
}

# make_card FILE: its size is a power of two, as QEMU asks. The data partition grows to the end of a real card.
make_card() {
    local size_mib=1024 data_start_mib=$((fat_start_mib + fat_mib + 2 * slot_mib))
    while ((size_mib < data_start_mib + least_data_mib)); do size_mib=$((size_mib * 2)); done
    say "Writing the card"
    # The second slot is empty, so it is not in the order.
    printf '%s\n' BOOT_ORDER=A BOOT_A_LEFT=9 BOOT_B_LEFT=0 | mkenvimage -s 512 -o "$work/variables" -
    # The journal and the share of inodes stay as they are when it grows, so they are chosen for a whole card.
    mke2fs -q -t ext4 -L data -b 4096 -i 32768 -I 256 -J size=32 -m 1 "$work/data.ext4" $((size_mib - data_start_mib))M >/dev/null
    sed "s/@FAT_START@/${fat_start_mib}M/; s/@FAT@/${fat_mib}M/; s/@SLOT@/${slot_mib}M/" "$files/genimage.cfg" >"$work/genimage.cfg"
    (cd "$work" && genimage --config genimage.cfg --rootpath fat --inputpath . --tmppath genimage --outputpath parts >genimage.log 2>&1) ||
        die "genimage has failed: $(tail -n 5 "$work/genimage.log")"
    mv "$work/parts/card.img" "$1"
    truncate -s "${size_mib}M" "$1"
}
