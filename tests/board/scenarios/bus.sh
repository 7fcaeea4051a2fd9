# shellcheck shell=dash source-path=SCRIPTDIR/../guest disable=SC2317
# Debian's D-Bus, the daemons on it, and udev, from `import --enabled` and not edited.
. /usr/lib/checks/common.sh

patience=300
# Each job, the name of its process, and its name on the bus.
daemons='dbus:dbus-daemon:org.freedesktop.DBus NetworkManager:NetworkManager:org.freedesktop.NetworkManager
    ModemManager:ModemManager:org.freedesktop.ModemManager1 polkit:polkitd:org.freedesktop.PolicyKit1
    wpa_supplicant:wpa_supplicant:fi.w1.wpa_supplicant1 avahi-daemon:avahi-daemon:org.freedesktop.Avahi'

call() {
    dbus-send --system --print-reply --reply-timeout="${2:-60000}" --dest="$1" / \
        org.freedesktop.DBus.Introspectable.Introspect
}

# The sessions that have a process of this name. A daemon's own children are in its session.
sessions() { cat /proc/[0-9]*/stat 2>/dev/null | awk -v name="($1)" '$2 == name && $3 != "Z" { print $6 }' | sort -u; }

runs_once() { [ "$(sessions "$2")" = "$(field "$1" pid)" ]; }

all_answer() {
    local daemon job
    for daemon in $daemons; do
        job=${daemon%%:*} daemon=${daemon#*:}
        await call "${daemon#*:}"
        await runs_once "$job" "${daemon%:*}"
    done
    must udevadm control --ping
    must stoker wait --timeout ${patience}s
}

check "deb-systemd-helper enables the packages' units, and they import"
same "$(cat /run/enable-status /run/enable-notes)" 0
# In Debian 13, polkit and rsyslog each restrict their devices in a way that stoker cannot.
output=$(grep LOST /run/import-notes | grep -v 'DevicePolicy=\|rsyslog.*PrivateDevices=' |
    grep -E '/(Network|Modem|nm-|wpa_|avahi|dbus|polkit|systemd-udev|rsyslog)[^/]*\.s')
lacks LOST
must stoker check

check 'the image is confirmed, with no list of what it requires'
await answering
must stoker wait --image confirmed --timeout ${patience}s
must test -e /var/lib/confirmed -a ! -e /var/lib/rejected
all_answer
stoker status | sed 's/^/# /'

check 'a helper starts at a call, and stays down once it is idle'
must call org.freedesktop.nm_dispatcher
must runs_once NetworkManager-dispatcher nm-dispatcher
await prints on-connection field NetworkManager-dispatcher reason_code
starts=$(field NetworkManager-dispatcher starts)
sleep 3
same "$(field NetworkManager-dispatcher starts) $(field NetworkManager-dispatcher failed)" "$starts 0"

check 'each daemon answers again after SIGKILL, and none runs twice'
for job in NetworkManager ModemManager polkit wpa_supplicant avahi-daemon systemd-udevd; do
    kill_job KILL $job
done
all_answer

check 'so do all of them after SIGKILL of the bus'
kill_job KILL dbus
all_answer

check 'the bus starts no copy of a daemon that is stopped, or masked'
must stoker stop wpa_supplicant
exits 1 call fi.w1.wpa_supplicant1 3000
must stoker mask --now ModemManager
exits 1 call org.freedesktop.ModemManager1 3000
same "none$(sessions wpa_supplicant)$(sessions ModemManager)" none
must stoker unmask ModemManager
must stoker start wpa_supplicant ModemManager
all_answer

check 'NetworkManager reloads, and udev hears of a new device'
must stoker reload NetworkManager
must ip link add probe0 type dummy
await test -e "/run/udev/data/n$(cat /sys/class/net/probe0/ifindex)"

check 'rsyslog writes to the new file after a rotation'
is_logged() { logger "$1" && grep "$1" /var/log/syslog; }
await is_logged before
must logrotate -f /etc/logrotate.conf
must grep before /var/log/syslog.1
await is_logged after

check 'a unit that a package enables on the running device becomes a job'
printf '[Service]\nExecStart=/bin/sleep 3600\n[Install]\nWantedBy=multi-user.target\n' >/lib/systemd/system/late.service
must env DPKG_MAINTSCRIPT_PACKAGE=late /usr/bin/deb-systemd-helper enable late.service
same "$(systemctl is-enabled late)" enabled
finish
