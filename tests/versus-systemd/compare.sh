#!/bin/sh
# Runs in the guest, under systemd: each case goes through systemd and through stoker.

tables=/usr/lib/versus units=/lib/systemd/system work=/tmp/versus
export STOKER_CONFIG=$work/stoker.toml LANG=C.UTF-8
passed=0 failed=0 side=verbs

# verdict NAME DIFFERENCES
verdict() {
    if [ -z "$2" ]; then
        passed=$((passed + 1))
        printf 'ok    %s\n' "$1"
    else
        failed=$((failed + 1))
        printf 'FAIL  %s\n%s\n' "$1" "$2"
    fi
}

# soon COMMAND...: repeats it until it succeeds, for about two minutes at most.
soon() {
    tries=240
    until "$@"; do
        [ $((tries -= 1)) -gt 0 ] || return 1
        sleep 0.5
    done
}

# The lines that only the first file has, marked <<, and then the second's, marked >>.
differences() {
    diff -a -U 0 "$1" "$2" | sed -n '1,2d; s/^-/<< /p; s/^+/>> /p' | sort -s -k 1,1
}

# unpack_table FILE: writes out its files, and for each case its text and its listed differences.
unpack_table() {
    file=/dev/null text=/dev/null
    while IFS= read -r line; do
        case $line in
        '== '*)
            name=${line#== } && text=$work/$name.text file=$units/$name.service
            echo "$name" >>$work/cases
            : >"$work/$name.listed"
            case $name in *@* | verbs | story-*) file=/dev/null ;; *) echo '[Service]' >"$file" ;; esac
            ;;
        '-- /'*) file=${line#-- } && mkdir -p "${file%/*}" ;;
        '-- '*) file=$units/${line#-- } && mkdir -p "${file%/*}" ;;
        '<< '* | '>> '*) printf '%s\n' "$line" >>"$work/$name.listed" ;;
        *) printf '%s\n' "$line" >>"$file" && printf '%s\n' "$line" >>"$text" ;;
        esac
    done <"$1"
}

# collect CASE: prints what the probe saw, less the differences that hold for every unit.
collect() {
    # shellcheck disable=SC3045 # busybox has it
    read -r -t 120 _ <&3 || return 1
    script='/^env \(INVOCATION_ID\|JOURNAL_STREAM\|SYSTEMD_EXEC_PID\|LANG\|TRIGGER_[A-Z_]*\|STOKER_[A-Z_]*\)=/d
        s/^\(env \(NOTIFY_SOCKET\|LISTEN_PID\|WATCHDOG_PID\)=\).\+/\1.../'
    text=$(cat "$work/$1.text")
    case $text in *Type=oneshot*) script="$script; /^env \(NOTIFY_SOCKET\|PWD\|SHLVL\)=/d" ;; esac
    case $text in *LimitNOFILE*) ;; *) script="$script; /^Max open files/d" ;; esac
    case $text in *LimitNPROC*) ;; *) script="$script; /^Max processes/d" ;; esac
    case $text in *LimitCORE*) ;; *) script="$script; /^Max core/d" ;; esac
    sed "$script" /run/probe/seen
}

forget() {
    rm -rf /run/folders /var/lib/folders /run/held*.sock /run/made /run/probe/tried /run/probe/go
    : >/run/probe/seen
    : >/run/probe/heard
}

compare_unit() {
    forget
    case $1 in
    timer*) systemctl start "$1.timer" ;;
    tmpfiles*) systemd-tmpfiles --create "$1.conf" && systemctl start --no-block "$1.service" ;;
    *) systemctl start --no-block "$1.service" ;;
    esac
    collect "$1" >$work/systemd || { echo "systemd did not start it" && return; }
    systemctl stop "$1.timer" "$1.service" "$1.socket" 2>/dev/null
    forget
    stoker import "$1" >"$STOKER_CONFIG" 2>$work/notes || { cat $work/notes && return; }
    stoker reload-config >/dev/null
    collect "$1" >$work/stoker || { stoker status && return; }
    stoker stop "$1" >/dev/null 2>&1
    # A case of confinement must show that it forbids something, or it could not fail.
    case $1 in
    confine-nothing) cp $work/systemd $work/free ;;
    confine-*) grep ': ' $work/systemd | grep -qvxFf $work/free || echo "it forbids nothing under systemd" ;;
    esac
    differences $work/systemd $work/stoker >$work/found
    cmp -s $work/found "$work/$1.listed" || { echo "found:" && cat $work/found && echo "listed:" && cat "$work/$1.listed"; }
}

has_heard() { [ "$(wc -l </run/probe/heard)" -ge "$1" ]; }
heard() { { soon has_heard "$1" || echo "$side: too little is heard"; } && tr '\n' ' ' </run/probe/heard && echo; }
is_in() { [ "$(systemctl is-active "$1")" = "$2" ]; }
settles() { soon is_in "$@" || { echo "$side: $1 is not $2" && false; }; }
main_pid() { systemctl show -P MainPID "$1"; }

use_stoker() { PATH=$work/bin:$PATH; }
import_too() { found_by_systemd=$*; }

begin() {
    echo "$@" "$found_by_systemd" >$work/begun
    # shellcheck disable=SC2086 # a list
    if [ "$side" = systemd ]; then
        systemctl start --no-block "$@"
    else
        stoker import "$@" $found_by_systemd >"$STOKER_CONFIG" 2>$work/notes || cat $work/notes
        grep LOST $work/notes
        stoker reload-config >/dev/null
    fi
}

# tell_story CASE SIDE: leaves what it prints in the file SIDE.
tell_story() (
    side=$2 found_by_systemd=''
    [ "$side" = systemd ] || use_stoker
    forget
    # shellcheck source=/dev/null
    . "/run/stories/$1" >"$work/$side" 2>&1
    # shellcheck disable=SC2046 # a list
    if [ "$side" = systemd ]; then
        systemctl stop $(cat $work/begun) socket-reader.socket dbus.socket 2>/dev/null
        systemctl reset-failed
    else
        stoker status >$work/status
        : >"$STOKER_CONFIG"
        stoker reload-config >/dev/null
        soon has_no_jobs
    fi
)

has_no_jobs() { ! stoker status | grep -q ^NAME; }

compare_story() {
    tell_story "$1" systemd
    tell_story "$1" stoker
    [ -s $work/systemd ] || echo 'it shows nothing under systemd'
    differences $work/systemd $work/stoker >$work/found
    cmp -s $work/found "$work/$1.listed" || cat $work/found $work/status
    sed 's/^/      /' $work/stoker >&4
}

# run_verbs SIDE: leaves the answer to each line in SIDE.NUMBER.
run_verbs() {
    number=0
    while IFS= read -r line; do
        number=$((number + 1)) script=''
        case $line in *'  ## '*) script=${line#*  ## } ;; esac
        (eval "${line%%  ## *}"; echo "exit $?") </dev/null 2>&1 | sed "$script" >"$work/$1.$number"
    done <$work/verbs
}

compare_verbs() {
    grep -v '^#\|^$' $tables/verbs >$work/verbs
    forget
    run_verbs systemd
    systemctl stop web crashing nightly.timer
    # Under systemd, only the first two were enabled or started.
    {
        printf '[supervisor]\nreboot_command = ["true"]\npoweroff_command = ["true"]\n'
        stoker import web setup
        stoker import nightly
        stoker import spare slow crashing finishing | sed '/^\[service/a autostart = false'
        stoker import failing | sed 's/^run = .*/run = "on-demand"/'
    } >"$STOKER_CONFIG" 2>/dev/null
    (use_stoker && forget && stoker reload-config >/dev/null && run_verbs stoker)
    number=0
    while IFS= read -r line; do
        number=$((number + 1))
        verdict "${line%%  ## *}" "$(differences $work/systemd.$number $work/stoker.$number 2>&1)"
    done <$work/verbs
}

mkdir -p $work/bin
ln -s /usr/bin/stoker $work/bin/systemctl
mkdir -m 777 /run/probe /var/lib/probe /home
echo | tee /home/secret /tmp/of-the-host >/var/lib/probe/secret
cp /usr/bin/busybox /var/lib/probe/true
for space in ipc net user uts; do readlink /proc/self/ns/$space >/run/probe/ns-$space; done
ip link set lo up
busybox nc -ll -p 7000 -e true &
only=$(sed -n 's/.*versus.only=\([^ ]*\).*/\1/p' /proc/cmdline)
(umask 0 && : >/run/probe/seen && mkfifo /run/probe/up)
exec 3<>/run/probe/up 4>&1
# Early boot would empty /tmp, and the other units only take time.
rm -r $units/sysinit.target.wants
find $units -maxdepth 1 \( -name '*.service' -o -name '*.socket' \) ! -name 'systemd-journald*' ! -name 'dbus.*' -exec rm {} +
unpack_table $tables/units
unpack_table $tables/stories
systemctl daemon-reload
systemctl --version | head -n 1
: >"$STOKER_CONFIG"
# A group of its own, in which it can enable controllers.
group=/sys/fs/cgroup/system.slice/versus.service
mkdir $group/script $group/own
pids=$(cat $group/cgroup.procs)
for pid in $pids; do echo "$pid" 2>/dev/null >$group/script/cgroup.procs; done
echo +cpu +memory +pids >$group/cgroup.subtree_control
sh -c 'echo $$ >"$0/own/cgroup.procs" && exec stoker run' $group >$work/console 2>&1 3<&- 4>&- &
soon stoker status >/dev/null 2>&1 || { cat $work/console && exit 1; }
grep -E -- "$only" $work/cases >$work/chosen
! grep -qx verbs $work/chosen || compare_verbs
while IFS= read -r name; do
    case $name in
    verbs) ;;
    story-32-bit) [ ! -e /opt/32/busybox ] || verdict "$name" "$(compare_story "$name" </dev/null 2>&1)" ;;
    story-*) verdict "$name" "$(compare_story "$name" </dev/null 2>&1)" ;;
    *) verdict "$name" "$(compare_unit "$name" </dev/null 2>&1)" ;;
    esac
done <$work/chosen
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
