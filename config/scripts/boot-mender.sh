# Mender must commit by itself: it fails an update whose flag somebody else has cleared.
. parts/u-boot.sh
program=mender-update
command -v $program >/dev/null || program=mender
# Status 2 says that no update was begun by hand. Mender 3's command would instead commit the daemon's, which then fails it.
by_hand() { [ $program = mender ] && grep -qsx mender /proc/[0-9]*/comm && ! grep -qs standalone-state /var/lib/mender/mender-store && return 2; $program "$1"; }
case $1 in
on-trial) is_flagged; answer $? ;;
confirm) if is_flagged; then by_hand commit || { [ $? = 2 ] && echo "waiting: for Mender's daemon to commit" && exit 1; }; else not_taken_back; fi ;;
reject)
    is_switched && exit
    is_flagged || problem 1 "Mender has committed this image before it was judged: its artifact lacks the state script ArtifactCommit_Enter_10_stoker"
    by_hand rollback || give_up
    ;;
esac
