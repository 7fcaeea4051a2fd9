# U-Boot's boot count: while upgrade_available is set, a boot beyond bootlimit runs altbootcmd.
. parts/u-boot.sh

case $1 in
on-trial) on_trial ;;
confirm)
    # SWUpdate's own flag: installed, or being tested. The write that ends the trial comes last.
    case $(variable ustate) in 1 | 2) fw_setenv ustate 0 || exit ;; esac
    fw_setenv bootcount 0 && fw_setenv upgrade_available 0
    ;;
reject)
    limit=$(variable bootlimit)
    case $limit in
    '' | *[!0-9]*) echo "U-Boot's environment has no bootlimit, so the reboot only uses up one attempt" ;;
    *) fw_setenv bootcount $((limit + 1)) ;;
    esac
    ;;
esac
