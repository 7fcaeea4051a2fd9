# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# A power cut at each flush in turn, while one container is removed and another is created.
. /usr/lib/checks/common.sh

create() { docker create --name "$1" busybox true >/dev/null 2>&1; }

ready docker
if [ "$BOOT" = 1 ]; then
    must prints io.containerd.snapshotter docker info
    must import-busybox
    must create bystander
fi

check "a cut at flush $((BOOT - 1)) is no loss, and leaves both names free"
must stoker wait --timeout 60s
must stoker status
must docker start -a bystander
docker rm -f old new >/dev/null 2>&1
must create old
[ ! -e /var/outlasted ] || finish

check ''
sync
power-cut flush "$BOOT"
docker rm old >/dev/null 2>&1
create new
touch /var/outlasted && sync /var/outlasted /var
next_boot power-cut
