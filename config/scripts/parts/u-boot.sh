# U-Boot's environment. It is read whole, as the two fw_printenv programs differ over a variable that is not set.

program=fw_printenv
command -v grub-mender-grubenv-print >/dev/null && program=grub-mender-grubenv-print
variables=$($program) || exit 75
variable() { printf '%s\n' "$variables" | sed -n "s/^$1=//p"; }
on_trial() { variable upgrade_available | grep -q '[1-9]'; }
