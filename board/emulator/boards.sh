# shellcheck shell=bash disable=SC2034,SC2154
# The emulated boards: what each is built from, and how QEMU runs it. Sourced.

select_board() {
    board=$1 console=ttyAMA0 emulator_package=qemu-system-arm
    case $board in
    pi-zero)
        suite=bookworm arch=armel target=armv6
        kernel_package=linux-image-rpi
        engine_packages=(docker.io)
        root_modules=(crc32c_generic ext4)
        # The power driver panics on QEMU's model of the board.
        kernel_args='root=/dev/mmcblk0 initcall_blacklist=bcm2835_power_driver_init'
        ;;
    arm64)
        suite=trixie arch=arm64 target=aarch64
        kernel_package=linux-image-arm64
        engine_packages=(docker.io docker-cli)
        root_modules=(crc32c_generic ext4 virtio_pci virtio_blk)
        kernel_args='root=/dev/vda'
        ;;
    pc)
        suite=trixie arch=amd64 target=x86_64 console=ttyS0 emulator_package=qemu-system-x86
        kernel_package=linux-image-cloud-amd64
        engine_packages=(docker.io docker-cli)
        root_modules=(crc32c_generic ext4 virtio_pci virtio_blk)
        kernel_args='root=/dev/vda'
        ;;
    *) die "unknown board '$board': use pi-zero, arm64 or pc" ;;
    esac
}

# machine DISK...: sets the array `qemu` to the emulator's command, but for what it boots.
machine() {
    local disk bus caching
    case $board in
    # The Pi's timer fires only on an exact match. If its clock followed the host's, a pause while
    # Linux sets it would stop all timers for 71 minutes. So it counts instructions, 4 ns each.
    pi-zero) bus=sd qemu=(qemu-system-arm -M raspi0 -icount shift=2 -dtb "$kernel/bcm2835-rpi-zero.dtb") ;;
    arm64) bus=virtio qemu=(qemu-system-aarch64 -M virt -cpu cortex-a53 -m 1G -device i6300esb) ;;
    pc) bus=virtio qemu=(qemu-system-x86_64 -M q35 -cpu Nehalem -m 2G -vga none) ;;
    esac
    for disk; do
        # Only a disk that nbdkit serves has any use for the guest's flushes.
        if [[ $disk == nbd+unix:* ]]; then caching=writeback; else caching=unsafe; fi
        qemu+=(-drive "file=${disk//,/,,},format=raw,cache=$caching,if=$bus")
    done
    qemu+=(-accel tcg -nic none -display none -no-reboot)
}
