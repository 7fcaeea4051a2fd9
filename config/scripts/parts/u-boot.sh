# U-Boot's environment. It is read whole, as the two fw_printenv programs differ over a variable that is not set.
program=fw_printenv
command -v grub-mender-grubenv-print >/dev/null && program=grub-mender-grubenv-print
variables=$($program) || exit 75
variable() { printf '%s\n' "$variables" | sed -n "s/^$1=//p"; }
flag=$(variable upgrade_available) count=$(variable bootcount) limit=$(variable bootlimit) noted=$STOKER_RUNTIME_DIR/boot-slot
is_flagged() { [ "${flag:-0}" != 0 ]; }
# The variables that seem to choose the slot are noted when the trial begins.
slot() { printf '%s\n' "$variables" | grep -iE '^[^=]*(slot|part|root|bank|side|bootset)[^=]*=' | sort; }
[ "$1" != on-trial ] || [ -e "$noted" ] || { slot >"$noted"; } 2>/dev/null
is_switched() { [ -e "$noted" ] && [ "$(slot)" != "$(cat "$noted")" ]; }
not_taken_back() { ! is_switched || ! echo "waiting: for a reboot, since the update has been taken back"; }
problem() { echo "problem: $2" && exit "$1"; }
# Only an environment with a bootcmd is whole, and shows what is missing.
lacks() { [ -n "$(variable bootcmd)" ] && [ -z "$(variable "$1")" ]; }
# Lets the boot loader's count run out.
give_up() { case $limit in '' | *[!0-9]*) ;; *) fw_setenv bootcount $((limit + 1)) || exit 75 ;; esac; }

# answer 0|1: for on-trial, where 0 says that an update is marked as pending.
answer() {
    [ "$1$count" != 00 ] || problem 1 "an update is pending, but this boot was not counted: it awaits a reboot, or U-Boot keeps bootcount outside its environment"
    [ "$1" = 0 ] && [ "${count:-0}" -gt "${limit:-999}" ] && [ "$limit" != 0 ] && problem 1 "U-Boot has fallen back, but its altbootcmd has left the update pending"
    { [ "$limit" = 0 ] || lacks bootlimit; } && problem "$1" "U-Boot has no bootlimit, so it never falls back"
    lacks altbootcmd && problem "$1" "U-Boot has no altbootcmd, so it would stop at its prompt"
    [ ! -e /proc/device-tree/chosen/u-boot,bootcount-device ] || problem "$1" "U-Boot keeps bootcount in a device, out of the reach of fw_setenv"
    exit "$1"
}
