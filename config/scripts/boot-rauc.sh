# RAUC has no flag for a trial, and calls an empty slot good. So this names the image, and stoker knows which are new.
if ! status=$(rauc status --detailed --output-format=shell 2>&1); then
    printf '%s\n' "$status"
    [ "$1" = reject ] || exit 75
    case $status in *'already processing'*) exit 1 ;; esac
    # Without RAUC, a slot is left by using up its attempts, if another has some.
    left=$(sed -n 's/.*rauc\.slot=\([^ ]*\).*/BOOT_\1_LEFT/p' /proc/cmdline)
    [ -n "$left" ] && fw_printenv "$left" | grep -q '=[0-9]' || exit 75
    fw_printenv | grep -v "^$left=" | grep -q '^BOOT_.*_LEFT=[1-9]' || { echo "no other slot has an attempt left" && exit 1; }
    fw_setenv "$left" 0 && exit || exit 75
fi
field() { printf '%s\n' "$status" | sed -n "s/^RAUC_$1='*\([^']*\).*/\1/p"; }
slots() { printf '%s\n' "$status" | sed -nE "s/^RAUC_SLOT_STATE_([0-9]+)='*($1).*/\1/p"; }
installs() { for n; do field "SLOT_STATUS_INSTALLED_COUNT_$n" | grep '[1-9]' && field "SLOT_STATUS_INSTALLED_TIMESTAMP_$n"; done; }
booted=$(slots booted) other=none
name=$(field "SLOT_BOOTNAME_$booted")
for slot in $(slots inactive); do
    [ "$(field "SLOT_CLASS_$slot") $(field "SLOT_BOOT_STATUS_$slot")" = "$(field "SLOT_CLASS_$booted") good" ] || continue
    [ $other = good ] || other=unproven
    # The other slot has booted if it ran this one's install. But the first slot may have been installed by a factory.
    [ -n "$(installs "$booted")" ] && { [ -n "$(installs "$slot")" ] || expr "$name" \> "$(field "SLOT_BOOTNAME_$slot")" >/dev/null; } && other=good
done

case $1 in
on-trial)
    [ -n "$booted" ] || { echo "problem: RAUC does not know which slot has booted" && exit 1; }
    echo "image: slot=$name other=$other install=$(for slot in $(slots 'booted|active'); do installs "$slot"; done | sort | tr -d '\n')"
    ;;
reject)
    [ $other != none ] || { echo "no other slot is good, so this one is not marked bad" && exit 1; }
    # If an update has been installed meanwhile, this is the only slot that is known to boot.
    primary=$(field BOOT_PRIMARY)
    case $primary in '' | "$(field SYSTEM_SLOTS | cut -d ' ' -f "$booted")") rauc status mark-bad ;; esac
    ;;
esac
