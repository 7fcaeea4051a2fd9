# Mender must commit by itself: it fails an update whose flag somebody else has cleared.
. parts/u-boot.sh
program=mender-update
command -v $program >/dev/null || program=mender
case $1 in
on-trial) is_flagged; answer $? ;;
# Status 2 says that no update was begun by hand.
confirm) ! is_flagged || $program commit || { [ $? = 2 ] && echo "waiting: for Mender's daemon to commit" && exit 1; } ;;
reject)
    is_flagged || problem 1 "Mender has committed this image before it was judged: its artifact lacks the state script ArtifactCommit_Enter_10_stoker"
    $program rollback || give_up
    ;;
esac
