# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# config/examples/rauc.toml, with Debian's RAUC and U-Boot.
. /usr/lib/checks/common.sh
. /usr/lib/checks/updater.sh

pack() {
    rm -rf /data/bundle /data/update.raucb
    mkdir /data/bundle
    mv /data/image.ext4 /data/bundle/
    printf '%s\n' '[update]' compatible=board "version=$name" '[bundle]' format=plain '[image.rootfs]' filename=image.ext4 \
        >/data/bundle/manifest.raucm
    must rauc bundle --cert /data/cert.pem --key /data/key.pem --mksquashfs-args='-comp lz4' /data/bundle /data/update.raucb
}
unpack() { must rauc install /data/update.raucb; }
break_updater() { mkdir -p "$1/etc/dbus-1" && echo '<garbage' >"$1/etc/dbus-1/system-local.conf"; }
mend_updater() { rm /etc/dbus-1/system-local.conf && must stoker restart dbus; }

slot=$(echo "$part" | tr 12 AB)
is_kept() { variable BOOT_ORDER | grep "$slot" && [ "$(variable "BOOT_${slot}_LEFT")" = 3 ]; }

common_stages
second_update_during_a_trial
finish
