# shellcheck shell=dash source-path=SCRIPTDIR/../board/guest disable=SC2317
# Debian's daemons, imported and not edited, each do their job.
. /usr/lib/checks/common.sh

patience=240
services='containerd docker ssh chrony rsyslog cron nginx mosquitto dhcpcd getty@ttyV0'
board=192.0.2.50

lan() { /usr/bin/ip netns exec lan "$@"; }
pids() { for name in $services; do echo "$name $(field "$name" pid)"; done; }
logs_in() { lan ssh -o StrictHostKeyChecking=no -o BatchMode=yes "$board" "echo \$((6 * 7)) over ssh"; }
is_logged() { logger "$1" && grep "$1" /var/log/syslog; }
types() { echo "$1" >/dev/ttyV1; }

every_client_is_served() {
    must prints '42 over ssh' logs_in
    must prints 'served by nginx' lan curl -sS $board
    must lan mosquitto_pub -h $board -t greeting -r -m "$1"
    must prints "$1" lan mosquitto_sub -h $board -t greeting -C 1 -W 60
    await is_logged "$1"
    must prints 'from the container' lan curl -sS $board:8080
    must prints 192.0.2.1 chronyc -n sources
    types "echo \$((6 * 7)) $1"
    await grep "42 $1" /run/terminal
}

check 'the import loses nothing of these units'
sed 's/^/# /' /var/log/import-notes | grep LOST
output=$(grep LOST /var/log/import-notes | grep -v 'left out')
lacks LOST
must stoker check

check 'the system comes up'
await answering
must stoker wait --timeout 900s
for name in $services; do same "$name $(field "$name" state)" "$name ready"; done
stoker status | sed 's/^/# /'

check 'dhcpcd gets an address and a route'
await prints $board ip address show eth0
await prints 'default via 192.0.2.1' ip route

check 'chronyd drops to its user, is confined, and gets answers from its server'
chrony=$(field chrony pid)
must prints "^Uid:.$(id -u _chrony)" cat "/proc/$chrony/status"
must prints '^Seccomp:.2' cat "/proc/$chrony/status"
must prints ' / ro,' cat "/proc/$chrony/mountinfo"
await prints 'Total RX *: [1-9]' chronyc -n ntpdata 192.0.2.1

check 'the getty logs a user in'
cat /dev/ttyV1 >/run/terminal &
types ''
await grep login: /run/terminal
types root
await grep '# ' /run/terminal

check 'a container on the bridge network is reached through a published port'
must import-busybox
must docker run -d --name web -p 8080:80 busybox \
    sh -c 'echo from the container >/index.html; exec busybox httpd -f -h /'
await lan curl -sS $board:8080

check 'ssh, nginx, mosquitto, rsyslog, chrony and the terminal serve their clients'
every_client_is_served first

check 'cron runs a job'
await test -s /run/cron-ran

check "logrotate's timer runs it at midnight, confined, and it rotates a log"
same "$(field logrotate reason_code)" scheduled
printf '/var/log/mine {\n size 1\n rotate 1\n postrotate\n touch /etc/escaped || true\n endscript\n}\n' >/etc/logrotate.d/mine
echo 'a line' >/var/log/mine
must date -s "$(date +%F) 23:59:50"
await test -s /var/log/mine.1
await prints scheduled field logrotate reason_code
must test ! -e /etc/escaped

check 'killing stoker disturbs none of them'
before=$(pids)
kill_stoker KILL
must stoker wait --timeout 240s
same "$(pids)" "$before"
every_client_is_served second

check 'nginx and ssh reload, and nginx comes back from a restart'
must stoker reload nginx
must stoker reload ssh
must stoker restart nginx
await prints '42 over ssh' logs_in
must prints 'served by nginx' lan curl -sS $board

check 'a shutdown stops them all'
must stoker shutdown
# Those that the first stoker started are for init to reap.
await test ! -e "/proc/$chrony"
await not pidof dockerd sshd rsyslogd nginx mosquitto dhcpcd
finish
