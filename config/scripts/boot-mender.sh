# Mender must commit by itself: it fails an update whose flag somebody else has cleared.
. parts/u-boot.sh

program=mender-update
command -v $program >/dev/null || program=mender
case $1 in
on-trial) on_trial ;;
# Under Mender's daemon this fails until the daemon has committed.
confirm) ! on_trial || $program commit ;;
# Status 2 says that no update was begun by hand. The reboot that follows falls back all the same.
reject) $program rollback || [ $? = 2 ] ;;
esac
