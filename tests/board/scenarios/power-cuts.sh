# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Cuts the power during steps and state writes, $cuts times. power-cuts.awk judges what it reports.
. /usr/lib/checks/common.sh

cuts=$(sed 's/.*board.cuts=\([0-9]*\).*/\1/' /proc/cmdline)
seed=$(sed -n 's/.*board.seed=\([0-9]*\).*/\1/p' /proc/cmdline)
last=$(cat /run/last-step)

current='stoker answers after a power cut'
# It answers before it has read its settings.
await stoker get pair
value=$(stoker get pair.first)
echo "found $value $(stoker get pair.second) $(find /var/lib/stoker -name '*.damaged*' 2>/dev/null | wc -l)"

change_settings() {
    value=$((value + 1))
    must stoker set pair.first=$value pair.second=$value
    echo "board-says stored $value" >/dev/console
}

# So that there is a confirmed value to lose, however soon the cuts come.
[ "$BOOT" != 1 ] || change_settings

if [ "$BOOT" -gt "$cuts" ]; then
    echo none >/run/cut
    current=''
    check "after $cuts power cuts, every step is done and the engine starts"
    ready engine
    finish
fi

# A cut comes up to 150 ms after the middle or the end of a step: in the step's writes, in the
# flush that follows, in the writing of its record, or after all of those.
delay=$(printf 0.%03d $(((BOOT * 37 + ${seed:-0} * 11) % 150)))
case $((BOOT % 4)) in
1) echo $((last - 1)) middle 0 ;;
2) echo $((last - 1)) end "$delay" ;;
*) echo "$last" end "$delay" ;;
esac >/run/cut

# Its flushes would also carry a step's data to the disk, so only every other boot has them.
[ $((BOOT % 4)) -lt 2 ] || { current=""; next_boot true; }
while :; do
    change_settings
done
