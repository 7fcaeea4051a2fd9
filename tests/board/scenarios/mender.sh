# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# config/examples/mender.toml, with Debian's Mender and U-Boot, and a mock of its server.
. /usr/lib/checks/common.sh
. /usr/lib/checks/updater.sh

pack() {
    must mender-artifact write rootfs-image --no-progress -t board -n "$name" -f /data/image.ext4 -o /data/update.mender \
        --script /examples/ArtifactCommit_Enter_10_stoker
}
# The daemon would reboot at once. Its `reboot` is a stand-in that leaves that to the scenario.
unpack() {
    rm -f /data/reports
    touch /run/installing
    echo "$name" >/data/offer
    await test -e /run/mender-would-reboot
}
break_updater() { mv "$1/etc/fw_env.config" "$1/etc/fw_env.away"; }
mend_updater() { mv /etc/fw_env.away /etc/fw_env.config; }

is_kept() { [ "$(variable upgrade_available)" = 0 ]; }
reported() { tail -n 1 /data/reports | grep "\"$1\""; }
after_keeping() { await reported success; }
after_leaving() { await reported failure; }

common_stages
case $stage in
last)
    # The cut came before the daemon had noted its commit, so it may report either.
    await reported '\(success\|failure\)'
    check 'an update is installed by hand, beside the daemon'
    make_update good-3
    must mender install /data/update.mender
    go_on by-hand reboot
    ;;
by-hand)
    check 'stoker commits that one itself'
    settles_in good-3
    must prints '^good-3$' mender show-artifact
    ;;
esac
finish
