# Boots the first slot in BOOT_ORDER that has attempts left, at the cost of one, as RAUC asks of a boot loader.
#
# Debian's U-Boot has no boot count, and keeps its environment in a file that a power cut can tear. So the shared
# variables are in one raw sector at 1 MiB, where fw_setenv finds them, and a spare at 2 MiB has those of the last boot.

setenv shared BOOT_ORDER BOOT_A_LEFT BOOT_B_LEFT MOUNTED_A MOUNTED_B
setenv kernel_addr_r 0x00200000
setenv tree 0x05000000
setenv sector 0x05500000
setenv ramdisk_addr_r 0x06000000
setenv kernel_comp_addr_r 0x08000000
setenv kernel_comp_size 0x02000000
setenv fdt_high 0xffffffffffffffff
setenv initrd_high 0xffffffffffffffff

mmc dev 0
if mmc read ${sector} 0x800 1 && env import -c ${sector} 0x200 ${shared}; then
    true
elif mmc read ${sector} 0x1000 1 && env import -c ${sector} 0x200 ${shared}; then
    echo "card: the boot variables are damaged, so their spare is used"
fi
test -n "${BOOT_ORDER}" || setenv BOOT_ORDER A B

setenv slot
for round in first again; do
    for name in ${BOOT_ORDER}; do
        if test -z "${slot}" && test ${name} = A && test 0x0${BOOT_A_LEFT} -gt 0; then
            setexpr BOOT_A_LEFT ${BOOT_A_LEFT} - 1
            setenv slot A
            setenv part 2
        elif test -z "${slot}" && test ${name} = B && test 0x0${BOOT_B_LEFT} -gt 0; then
            setexpr BOOT_B_LEFT ${BOOT_B_LEFT} - 1
            setenv slot B
            setenv part 3
        fi
    done
    if test -z "${slot}"; then
        echo "card: no slot has an attempt left, so they begin again"
        setenv BOOT_A_LEFT 3
        setenv BOOT_B_LEFT 3
    fi
done
env export -c -s 0x200 ${sector} ${shared} && mmc write ${sector} 0x800 1 && mmc write ${sector} 0x1000 1

# The firmware has put cmdline.txt, the board's address and any overlays into its device tree.
fdt addr ${fdt_addr}
fdt move ${fdt_addr} ${tree} 0x40000
fdt get value arguments /chosen bootargs
setenv bootargs "panic=10 ${arguments} root=/dev/card/${slot} rauc.slot=${slot}"

echo "card: booting slot ${slot}"
if load mmc 0:${part} ${kernel_addr_r} /boot/vmlinuz && load mmc 0:${part} ${ramdisk_addr_r} /boot/initrd; then
    @BOOT@ ${kernel_addr_r} ${ramdisk_addr_r}:${filesize} ${tree}
fi
echo "card: slot ${slot} cannot be booted"
sleep 3
reset
