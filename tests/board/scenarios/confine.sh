# shellcheck shell=dash source-path=SCRIPTDIR/../guest disable=SC2016
# Caps and confinement on a real kernel, with Debian's own programs under the filters.
. /usr/lib/checks/common.sh

leaf=/sys/fs/cgroup/stoker/try
tries=0

# try KEYS SCRIPT: runs the script as a service with those keys, and leaves its log in $output.
try() {
    tries=$((tries + 1))
    printf '%s\n' "$2" >/run/script
    printf '[service.try]\ncommand = ["sh", "-c", "%s"]\n%s\n' \
        "echo begin $tries; sh -e /run/script; echo end $tries: \$?.; exec sleep 999999" "$1" >/etc/stoker/try.toml
    must stoker reload-config
    await prints "end $tries:\|stoker: cannot" stoker logs try
    output=$(stoker logs try | sed -n "/^begin $tries\$/,\$p")
    [ -n "$output" ] || fail 'it did not start'
}

# forbids KEYS FORBIDDEN ALLOWED. What is forbidden must work without the keys.
forbids() {
    check "$1"
    try "confine = { $1 }" "$3; echo allowed; $2"
    shows allowed
    lacks ': 0.'
    try '' "$2"
    shows ': 0.'
}

# The numbers of mmap and sched_setscheduler.
if [ "$(uname -m)" = aarch64 ]; then mmap=222 schedule=119; else mmap=192 schedule=156; fi
map() { echo "perl -e 'syscall($mmap, 0, 4096, $1, 0x22, -1, 0) != -1 or die'"; }
ready idle
ip address add 10.9.8.7/24 dev lo
modprobe ipv6 2>/dev/null

check 'caps reach the cgroup, and bind'
try 'resources = { memory_max = "16M", memory_high = "50%", cpu_max = "50%", cpu_weight = 7, tasks_max = 6 }' \
    'sh -c "for i in 1 2 3 4 5 6; do sleep 1 & done" || sleep 2; perl -e "\$x = q(x) x shift" 40000000'
shows fork
shows ': 137.'
same "$(cat $leaf/memory.max $leaf/cpu.max $leaf/cpu.weight $leaf/pids.max | xargs)" '16777216 50000 100000 7 6'
must test "$(cat $leaf/memory.high)" -gt 100000000
same "$(cat $leaf/../memory.max $leaf/../idle/memory.max | xargs)" 'max max'

check 'caps go with their keys'
try '' 'perl -e "\$x = q(x) x shift" 40000000'
shows ': 0.'
same "$(cat $leaf/memory.max $leaf/cpu.max $leaf/cpu.weight $leaf/pids.max | xargs)" 'max max 100000 100 max'

check 'a real-time policy is set'
try 'scheduling = { policy = "rr", priority = 3 }' 'cut -d " " -f 40,41 /proc/self/stat'
shows '3 2'

forbids 'system_calls.allow = ["@system-service"]' 'chroot / true' \
    'ls -l / >/dev/null; perl -e "fork ? wait : exit; select undef, undef, undef, 0.1; sleep 1; stat q(/); \$> = 7"'
forbids 'system_calls = { deny = ["setuid", "setresuid"], errno = "EPERM" }' 'perl -e "\$> = 7; \$> == 7 or die"' 'id'
forbids 'deny_write_execute = true' "$(map 7)" "$(map 3)"
forbids 'address_families = ["AF_UNIX"]' "perl -e 'socket S, 2, 1, 0 or die'" "perl -e 'socket S, 1, 1, 0 or die'"
forbids 'namespaces = ["uts"]' 'unshare -i true' 'unshare -u true'
forbids 'deny_suid = true' 'chmod u+s /run/script' 'chmod 644 /run/script'
forbids 'private_hostname = true' 'hostname board' 'hostname'
forbids 'deny_realtime = true' \
    "perl -e '\$p = pack q(i), 1; syscall($schedule, 0, 1, \$p) == 0 or die'" 'true'
forbids 'read_only = ["/"], writable = ["/run"], private_tmp = true' 'touch /etc/x' 'touch /run/x /tmp/x'
forbids 'private_devices = true, hide_processes = true' 'ls /dev/ttyAMA0' 'echo >/dev/null; : </dev/ptmx'
forbids 'private_network = true' 'ping -c 1 -W 1 10.9.8.7' 'ping -c 1 127.0.0.1'
forbids 'capabilities = ["CAP_NET_RAW"]' 'chown 7 /run/x' 'ping -c 1 127.0.0.1'
forbids 'devices = ["char-mem r"]' 'echo >/dev/kmsg' ': </dev/kmsg; echo >/dev/null'
forbids 'devices = ["/dev/kmsg w"]' ': </dev/kmsg' 'echo >/dev/kmsg'
forbids 'ip_deny = ["any"], ip_allow = ["localhost"]' 'ping -c 1 -W 1 10.9.8.7' 'ping -c 1 127.0.0.1; ping -c 1 ::1'
forbids 'ip_deny = ["::1", "10.9.8.0/30"]' 'ping -c 1 -W 1 ::1' 'ping -c 1 10.9.8.7'

check 'a user gets its ambient capability under all of it'
try 'user = "nobody"
confine = { ambient = ["CAP_NET_RAW"], read_only = ["/"], private_tmp = true, private_devices = true, devices = [], system_calls.allow = ["@system-service"] }' \
    'ping -c 1 127.0.0.1; touch /tmp/x; id -u'
shows 65534
shows ': 0.'

check 'confinement outlasts stoker'
pid=$(field try pid)
kill_stoker KILL
ready try
same "$(field try pid)" "$pid"
must grep 'Seccomp:.2' "/proc/$pid/status"
finish
