# shellcheck shell=bash disable=SC2034
# The boards that a card can be made for, and how QEMU runs each. Sourced.

# U-Boot's variables lie before this: see boot.cmd.
fat_start_mib=4

# select_card NAME: fails if there is no such board.
select_card() {
    case $1 in
    pi-3)
        arch=arm64 target=aarch64 u_boot=rpi_3 boot_command=booti serial=ttyS1
        suite=trixie kernel_package=linux-image-arm64 dtbs='bcm2837-rpi-*.dtb'
        security_suite=trixie-security compose_suite='' board_packages=(docker-cli docker-compose)
        emulated_dtb=bcm2837-rpi-3-b.dtb
        emulator=(qemu-system-aarch64 -M raspi3b -accel 'tcg,thread=single' -serial null -serial mon:stdio)
        ;;
    pi-zero)
        arch=armel target=armv6 u_boot=rpi boot_command=bootz serial=ttyAMA0
        suite=bookworm kernel_package=linux-image-rpi dtbs='bcm2835-rpi-*.dtb'
        # Debian 12 has no security archive for armel, and its own Compose is the old one, in Python.
        security_suite='' compose_suite=trixie board_packages=(mawk usr-is-merged)
        emulated_dtb=bcm2835-rpi-zero.dtb
        # board/emulator/boards.sh says why its clock counts instructions.
        emulator=(qemu-system-arm -M raspi0 -accel tcg -icount shift=2 -serial mon:stdio)
        ;;
    *) return 1 ;;
    esac
    # Only the watchdog's driver can restart a Pi, so a panic needs it from the start.
    root_modules=(bcm2835_wdt bcm2835 crc32c_generic ext4)
}
