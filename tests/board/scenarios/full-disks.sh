# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# A state folder that is late, read-only or full, and a full runtime folder, on real mounts.
. /usr/lib/checks/common.sh

# Small files take the last blocks that a large one leaves.
fill() {
    cat /dev/zero >>"$1/filler" 2>/dev/null
    sync
    while echo x 2>/dev/null >"$(mktemp -u "$1/filler.XXXXXX")"; do sync; done
}

# stoker makes room by dropping its older logs, so one filling may not be enough.
runtime_is_full() {
    fill /run/stoker
    prints space stoker status
}

ticks_pass() { [ "$(wc -l </run/ticks)" -gt "$1" ]; }

check 'no step runs before the state folder is mounted'
ready talker
must prints 'waiting for mount /state' stoker status
same "$(field migrate reason_code)" state
must not test -e /run/migrated

check 'on a read-only state folder services run, a step that could not be recorded does not, and status says why'
must modprobe loop
truncate -s 4M /root/state.img
must mke2fs -F -m 0 /root/state.img
must mount -t ext4 -o loop /root/state.img /mnt
must mount -o remount,ro /mnt
must mount -o bind /mnt /state
await prints '[Rr]ead-only' stoker status
kill_job KILL talker
must not test -e /run/migrated

check 'once it is writable, the step and what needs it start by themselves'
must mount -o remount,rw /mnt
must mount -o remount,rw /state
ready engine
same "$(cat /run/migrated)" ran
must stoker set site.name=old

check 'on a full state folder, set fails, says why, and keeps the old value'
fill /state
exits 1 stoker set site.name=new
shows 'space'
same "$(stoker get site.name)" old
kill_job KILL engine
rm /state/filler*
must stoker set site.name=new

check 'on a full runtime folder, a service that logs is not blocked, and status says what is wrong'
await runtime_is_full
await ticks_pass $(($(wc -l </run/ticks) + 20))

check 'a service that dies then is restarted'
kill_job KILL engine

check 'a stoker that is killed then comes back, and starts no second copy'
engine=$(field engine pid)
kill_stoker KILL
ready engine
same "$(field engine pid)" "$engine"
# shellcheck disable=SC2009 # busybox has no pgrep here
same "$(ps -o pid,args | grep -c " sleep 99999[9]")" 1

check 'with room again, the logs go on and the system is ok'
rm /run/stoker/filler*
touch /run/mark
await prints '^marker$' stoker logs talker -n 1
must stoker wait --timeout ${patience}s
finish
