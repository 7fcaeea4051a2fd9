# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The tryboot scheme, on a made-up device tree.
. /usr/lib/checks/common.sh

check 'a tried partition is confirmed by swapping the two in autoboot.txt'
await prints '"state": *"confirmed"' stoker status --json
same "$(tr -d '\r' </boot/autoboot.txt | xargs)" '[all] tryboot_a_b=1 boot_partition=3 [tryboot] boot_partition=2'
finish
