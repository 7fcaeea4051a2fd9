# RAUC has no flag for a trial: every boot uses up an attempt, and so every boot is to be confirmed.

slots=$(rauc status --output-format=shell) || exit 75
[ "$1" = reject ] || exit 0
for slot in $(echo "$slots" | sed -n "s/^RAUC_SLOT_BOOT_STATUS_\([0-9]*\)='*good.*/\1/p"); do
    echo "$slots" | grep -q "^RAUC_SLOT_STATE_$slot='*inactive" && exec rauc status mark-bad
done
echo "no other slot is good, so this one is not marked bad"
exit 1
