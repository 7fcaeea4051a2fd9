# shellcheck shell=dash
# What every updater is taken through, on a board with small slots. The scenario defines:
#   pack              makes an update of /data/image.ext4, whose name is $name
#   unpack            installs that, and returns when the next boot would try it
#   break_updater DIR breaks the updater of the image at DIR, and mend_updater mends this image's
#   is_kept           whether the boot loader would stay with this image for good
# and it may define after_keeping and after_leaving, to check what its server was told.

stage=$(cat /data/stage 2>/dev/null || echo factory)
image=$(cat /etc/image)
part=$(sed 's/.*root=.dev.vda\(.\).*/\1/' /proc/cmdline)
other=$((3 - part))
variable() { fw_printenv -n "$1"; }
boot_is() { stoker status | grep "^boot: $1"; }
after_keeping() { :; }
after_leaving() { :; }
short_deadline() { printf '[boot]\ndeadline = "5s"\n' >"$1/etc/stoker/90-deadline.toml"; }

# make_update NAME: the name says what is wrong with it, if anything.
make_update() {
    name=$1
    cp /usr/lib/board/slot.ext4 /data/image.ext4
    must mount -o loop /data/image.ext4 /mnt
    echo "$name" >/mnt/etc/image
    short_deadline /mnt
    case $name in
    good-*) printf '[boot]\ndeadline = "15m"\n' >/mnt/etc/stoker/90-deadline.toml ;;
    bad) touch /mnt/etc/broken ;;
    bad-and-cut)
        touch /mnt/etc/broken
        echo 'reboot = ["sh", "-c", "power-cut >/dev/console; sleep 999"]' >>/mnt/etc/stoker/90-deadline.toml
        ;;
    no-updater*) break_updater /mnt ;;
    esac
    must umount /mnt
    pack
}

update() { make_update "$1" && unpack; }

# go_on STAGE COMMAND...: the command restarts the board.
go_on() {
    echo "$1" >/data/stage
    shift
    rm -f /data/seen
    sync
    next_boot "$@"
}

# settles_in IMAGE
settles_in() {
    same "$image" "$1"
    await boot_is confirmed
    await is_kept
}

# outlasts_its_deadline: the agent goes on failing for twice as long, and nothing is done about the image.
outlasts_its_deadline() {
    local until=$(($(field agent failed) + 10))
    await has_failed $until
    must not prints 'reject\|reboot' stoker events
}
has_failed() { [ "$(field agent failed)" -ge "$1" ]; }

# In an image that must be left, all there is to do is to wait for stoker's reboot.
sit_out_a_bad_image() {
    case $image in factory | good-*) return ;; esac
    echo "$image" >>/data/seen
    sync
    check "stoker leaves the image $image"
    sleep 300
    fail 'there was no reboot'
}

# has_left_image IMAGE: and the one before it is back.
has_left_image() {
    same "$(uniq /data/seen)" "$1"
    settles_in "$(cat /data/kept)"
    await prints '^stoker_boot_rejected 1' stoker metrics
    after_leaving
}

is_being_written() { ! cmp -s -n 4096 "/dev/vda$other" /run/old-start; }

# The stages that all updaters share. It returns in the last of them, and in those that the scenario adds.
common_stages() {
    sit_out_a_bad_image
    await answering
    case $stage in
    factory)
        check 'a device that was never updated keeps its image through a long fault'
        outlasts_its_deadline
        settles_in factory
        touch /data/online
        check 'an update is installed'
        update good-1
        rm /data/online
        go_on cut-in-trial reboot
        ;;
    cut-in-trial)
        check 'a new image is on trial'
        same "$image" good-1
        await boot_is 'trial: waiting for agent'
        touch /data/online
        go_on good power-cut
        ;;
    good)
        # A boot loader that allows one attempt has gone back.
        if [ "$image" = factory ]; then
            check 'a power cut in the only attempt ends in the old image'
            settles_in factory
            after_leaving
            update good-1
            go_on good reboot
        fi
        check 'a good image is kept'
        settles_in good-1
        after_keeping
        check 'the power is cut while an update is written'
        make_update bad
        head -c 4096 "/dev/vda$other" >/run/old-start
        echo good-1 >/data/kept
        echo confirmed >/data/stage
        rm /data/online
        short_deadline /
        sync
        unpack >/dev/null &
        until is_being_written; do :; done
        killall -STOP rauc swupdate mender 2>/dev/null
        break_updater /
        go_on confirmed power-cut
        ;;
    confirmed)
        check 'a confirmed image is kept through a long fault, also of its updater, with the other slot half written'
        same "$image" good-1
        outlasts_its_deadline
        mend_updater
        settles_in good-1
        outlasts_its_deadline
        touch /data/online
        check 'the power is cut between an install and its reboot'
        update bad-and-cut
        go_on bad power-cut
        ;;
    bad)
        check 'a bad image is left, although the power is cut between its reject and the reboot'
        same "$(cat /data/seen)" bad-and-cut
        has_left_image bad-and-cut
        update no-updater
        go_on no-updater reboot
        ;;
    no-updater)
        check 'an image whose updater is broken is left'
        has_left_image no-updater
        update good-2
        rm /data/online
        go_on cut-in-confirm reboot
        ;;
    cut-in-confirm)
        check 'the power is cut during a confirmation'
        await boot_is 'trial: waiting for agent'
        touch /data/cut-after-write
        go_on last touch /data/online
        ;;
    last)
        check 'that ends in the new image, confirmed'
        must not test -e /data/cut-after-write
        settles_in good-2
        ;;
    esac
}

# For an updater that installs while a trial is under way. It follows common_stages.
second_update_during_a_trial() {
    case $stage in
    last)
        update good-3
        rm /data/online
        go_on second-update reboot
        ;;
    second-update)
        check 'an update is installed during the trial of another'
        await boot_is 'trial: waiting for agent'
        update bad
        touch /data/online
        await boot_is confirmed
        echo good-3 >/data/kept
        go_on after-second-update reboot
        ;;
    after-second-update)
        check 'that one has a trial of its own'
        has_left_image bad
        ;;
    esac
}
