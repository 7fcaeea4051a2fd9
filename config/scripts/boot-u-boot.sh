# U-Boot's boot count. The trial's flag is upgrade_available, or SWUpdate's ustate: 1 installed, 2 to be reported as good.
. parts/u-boot.sh
ustate=$(variable ustate) uncounted=$STOKER_STATE_DIR/uncounted
[ "$2" = ustate ] || [ -z "$flag" ] && goes_by=$ustate || goes_by=''
is_pending() { is_flagged || [ "$goes_by" = 1 ] || [ "$goes_by" = 2 ]; }
# An update that is installed during the trial starts the count again, or names another slot.
is_superseded() { { [ "$count" = 0 ] && [ ! -e "$noted.ending" ]; } || is_switched; }
end_trial() {
    true >"$noted.ending"
    # suricatta tells hawkBit of a success when it finds 2, and then writes 0 itself.
    grep -rqsiE 'suricatta|hawkbit|swupdate.*[ "]-u[ "]' /etc/swupdate* /etc/stoker /usr/lib/swupdate/conf.d && good=2 || good=0
    [ -z "$count" ] && ! is_flagged || fw_setenv bootcount 0 || exit
    [ "$ustate" != 1 ] || fw_setenv ustate "${3:-$good}" || exit
    ! is_flagged || fw_setenv upgrade_available 0
}

case $1 in
on-trial)
    is_pending || [ "$ustate" != 1 ] || problem 1 'ustate is 1 and upgrade_available is 0: if U-Boot goes by ustate, use scheme = "swupdate"'
    is_flagged && if [ -z "$count" ]; then true >"$uncounted"; elif [ "$count" != 0 ]; then rm -f "$uncounted"; fi
    { [ -e "$uncounted" ] || { is_flagged && [ -z "$count" ]; }; } && problem $((!${flag:-0})) "U-Boot keeps bootcount outside its environment"
    # 2 is left by a confirm, or set by a boot loader that begins a test.
    is_flagged || [ "$goes_by" != 2 ] || { [ "$count" != 0 ] && echo 'image: other=good' && exit; } || answer 1
    is_pending
    answer $?
    ;;
confirm) if is_pending; then is_superseded || end_trial "$@"; else not_taken_back; fi ;;
reject)
    is_pending || is_switched || problem 1 "something else has confirmed this image"
    [ -z "$(variable recovery_status)" ] || { echo "SWUpdate has begun to overwrite the old image" && exit 1; }
    is_superseded && exit
    lacks altbootcmd && end_trial "$@" && problem 1 "U-Boot has no altbootcmd, so this image is kept"
    give_up
    ;;
esac
