# shellcheck shell=dash
# An updater, for a board that was started with --u-boot.

slot=$(sed 's/.*root=.dev.vd\(.\).*/\1/' /proc/cmdline)
other=$(echo "$slot" | tr ab ba)
variable() { fw_printenv -n "$1"; }

# install_image good|broken|hanging: into the other slot, which the next boot tries. A broken one's engine never starts.
install_image() {
    must mount "/dev/vd$other" /mnt
    rm -f /mnt/etc/hangs /mnt/etc/default/docker /mnt/etc/stoker/90-broken.toml
    echo "$1" >/mnt/etc/image
    case $1 in
    broken)
        echo DOCKER_OPTS=--storage-driver=none >/mnt/etc/default/docker
        printf '[boot]\ndeadline = "30s"\n' >/mnt/etc/stoker/90-broken.toml
        ;;
    hanging) touch /mnt/etc/hangs ;;
    esac
    must umount /mnt
    printf '%s\n' "slot=$other" bootcount=0 upgrade_available=1 >/run/variables
    must fw_setenv -s /run/variables
}

# In a broken image, all there is to do is to wait for stoker's reboot.
sit_out_a_broken_image() {
    grep -qs broken /etc/image || return 0
    echo broken >>/data/seen
    sync
    check 'stoker rejects an image whose engine never comes up'
    sleep 900
    fail 'there was no reboot'
}

off_trial() { [ "$(variable upgrade_available)" = 0 ]; }
