# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# config/examples/swupdate.toml, with Debian's SWUpdate and U-Boot, and a mock of hawkBit.
. /usr/lib/checks/common.sh
. /usr/lib/checks/updater.sh

pack() {
    cd /data || fail 'there is no /data'
    cat >sw-description <<END
software = {
    version = "1";
    hardware-compatibility = ["1"];
    images = ({ filename = "image.ext4"; device = "/dev/vda$other"; type = "raw"; sha256 = "$(sha256sum <image.ext4 | cut -c -64)"; });
    bootenv = ({ name = "part"; value = "$other"; });
};
END
    must openssl cms -sign -in sw-description -out sw-description.sig -signer cert.pem -inkey key.pem -outform DER -nosmimecap -binary
    printf '%s\n' sw-description sw-description.sig image.ext4 | cpio -o -H newc >update.swu 2>/dev/null
}
unpack() {
    mkdir -p /run/install
    must env TMPDIR=/run/install swupdate --bootloader uboot --key /data/cert.pem --image /data/update.swu
    rm -f /data/reports
    touch /data/action
    sync
}
break_updater() { mv "$1/etc/fw_env.config" "$1/etc/fw_env.away"; }
mend_updater() { mv /etc/fw_env.away /etc/fw_env.config; }

is_kept() { case $(variable ustate) in 1 | 2) false ;; esac; }
reported() { tail -n 1 /data/reports | grep "\"$1\""; }
after_keeping() { await reported success; }
after_leaving() { await reported failure; }

common_stages
second_update_during_a_trial
finish
