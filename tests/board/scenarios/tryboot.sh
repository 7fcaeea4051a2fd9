# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The tryboot scheme, on a made-up device tree, and the reboots that begin a trial. tryboot.console has
# what the kernel must say of each.
. /usr/lib/checks/common.sh

ready app
[ "$BOOT" = 1 ] || {
    check 'that reboot has stopped the jobs first'
    await prints 'the last boot ended with a reboot' stoker status
}
case $BOOT in
1)
    check 'a tried partition is confirmed by swapping the two in autoboot.txt'
    await prints '"state": *"confirmed"' stoker status --json
    same "$(tr -d '\r' </boot/autoboot.txt | xargs)" '[all] tryboot_a_b=1 boot_partition=3 [tryboot] boot_partition=2'
    check 'an argument that the kernel would cut short is refused'
    exits 2 stoker reboot --argument "$(seq -s '' 200)"
    next_boot must stoker reboot --argument '0 tryboot'
    ;;
2) next_boot must stoker reboot ;;
3)
    ln -s stoker /usr/bin/systemctl
    next_boot systemctl reboot --reboot-argument='by systemctl'
    ;;
4)
    # As on Debian. From here on, this is also what stoker finds for its reboot_command.
    rm -f /usr/sbin/reboot /usr/bin/reboot
    ln -s /usr/bin/systemctl /usr/sbin/reboot
    next_boot /usr/sbin/reboot 'by the link'
    ;;
5) next_boot /usr/sbin/reboot ;;
esac
finish
