# shellcheck shell=bash disable=SC2034
# The emulated boards: what each is built from, and how QEMU runs it. Sourced.

select_board() {
    board=$1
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
    *) die "unknown board '$board': use pi-zero or arm64" ;;
    esac
}

# machine KERNEL_FOLDER DISK: sets the array `qemu` to the emulator's command.
machine() {
    local drive="file=${2//,/,,},format=raw,cache=unsafe"
    case $board in
    # The Pi's timer fires only on an exact match. If its clock followed the host's, a pause while
    # Linux sets it would stop all timers for 71 minutes. So it counts instructions, 4 ns each.
    pi-zero) qemu=(qemu-system-arm -M raspi0 -icount shift=2 -dtb "$1/bcm2835-rpi-zero.dtb" -drive "$drive,if=sd") ;;
    arm64) qemu=(qemu-system-aarch64 -M virt -cpu cortex-a53 -m 1G -device i6300esb -drive "$drive,if=virtio") ;;
    esac
    qemu+=(-accel tcg -kernel "$1/vmlinuz" -initrd "$1/initrd" -nic none -display none -no-reboot)
}
