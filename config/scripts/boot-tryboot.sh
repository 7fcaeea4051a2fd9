# The Raspberry Pi's tryboot. To confirm is to swap the two partitions in autoboot.txt.
# The last byte of a number that the firmware has left in the device tree.
chosen() { echo $((0$(od -b "/proc/device-tree/chosen/bootloader/$1" 2>/dev/null | awk 'NR == 1 { print $5 }'))); }
[ "$(chosen tryboot)" = 1 ] || exec test "$1" = confirm
# shellcheck disable=SC2013
for file in $(awk '$3 == "vfat" { print $2 "/autoboot.txt" }' /proc/mounts) /boot/firmware/autoboot.txt /boot/autoboot.txt; do
    [ -f "$file" ] && break
done
booted=$(chosen partition)
usual=$(awk -F = '/^\[/ { other = !/^\[all]/ } !other && $1 == "boot_partition" { n = $2 + 0 } END { print n }' "$file")
[ -n "$usual" ] || { echo "no mounted partition has an autoboot.txt with a boot_partition" && exit 75; }
if [ "$1" = on-trial ]; then
    [ "$booted" != "$usual" ]
elif [ "$booted" != "$usual" ]; then
    # A rename on FAT can be torn. The file is one sector, and is written in place.
    text=$(awk -F = -v a="$booted" -v b="$usual" '$1 == "boot_partition" { sub(/[0-9]+/, $2 + 0 == b ? a : $2 + 0 == a ? b : "&") } 1' "$file") &&
        printf '%s\n' "$text" 1<>"$file" && sync
fi
