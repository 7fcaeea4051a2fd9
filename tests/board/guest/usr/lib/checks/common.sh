# shellcheck shell=dash
# How a scenario states its checks. The first failure ends the scenario.

current=''
# Seconds. Only a failure waits this long, so it allows for a very busy host.
patience=900

now() { cut -d . -f 1 /proc/uptime; }

# check TITLE: what follows, up to the next check, is to show this.
check() {
    [ -z "$current" ] || echo "ok - $current"
    current=$1
}

fail() {
    echo "not ok - $current: $*"
    timeout 20 stoker status
    timeout 20 stoker events | tail -n 40
    timeout 20 stoker logs -n 20
    exit 1
}

finish() {
    check ''
    echo finished
    exit 0
}

# next_boot COMMAND...: the command restarts the board. The scenario goes on from its top, with $BOOT one higher.
next_boot() {
    check ''
    "$@"
    sleep $patience
    current='the board restarts'
    fail 'it did not'
}

# must COMMAND...: leaves its output in $output.
must() { exits 0 "$@"; }

# exits STATUS COMMAND...
exits() {
    local expected=$1 status=0
    shift
    output=$("$@" 2>&1) || status=$?
    [ $status = "$expected" ] || fail "'$*' exited $status, not $expected: $output"
}

not() { ! "$@"; }

# await COMMAND...: until it succeeds. Leaves its output in $output.
await() {
    local until=$(($(now) + patience))
    until output=$("$@" 2>&1); do
        [ "$(now)" -lt $until ] || fail "'$*' never came true: $output"
        sleep 0.5
    done
}

# same ACTUAL EXPECTED. Two empty values show nothing.
same() {
    [ -n "$1" ] && [ "$1" = "$2" ] && return
    fail "expected '$2', found '$1'"
}

# shows TEXT: the last command's output held it.
shows() {
    case $output in
    *"$1"*) ;;
    *) fail "expected '$1' in: $output" ;;
    esac
}

# lacks TEXT: the last command's output did not hold it.
lacks() {
    case $output in
    *"$1"*) fail "expected no '$1' in: $output" ;;
    esac
}

# Whether a command's output matches: prints PATTERN COMMAND...
prints() {
    local pattern=$1
    shift
    "$@" 2>&1 | grep -- "$pattern"
}

# field JOB KEY, or field '' KEY for the system: a plain value from `status --json`.
field() {
    stoker status --json | tr -d '\n' | awk -v job="$1" -v key="$2" '{
        gsub(/": +/, "\":")
        # An app is also a service, under the same name.
        gsub(/"apps":[{]([^{}]|[{]([^{}]|[{][^{}]*[}])*[}])*[}]/, "")
        if (job == "") gsub(/"(containers|services|steps)":[{]([^{}]|[{]([^{}]|[{][^{}]*[}])*[}])*[}]/, "")
        else if (match($0, "\"" job "\":[{]")) $0 = substr($0, RSTART + RLENGTH)
        else exit
        if (!match($0, "\"" key "\":")) exit
        $0 = substr($0, RSTART + RLENGTH)
        match($0, /^("[^"]*"|\[[^]]*\]|[^,} ]*)/)
        $0 = substr($0, 1, RLENGTH)
        gsub(/[]["]|  +/, "")
        print
    }'
}

answering() { stoker events >/dev/null; }

ready() {
    await answering
    must stoker wait "$1" --timeout ${patience}s
}

# has_left JOB PID: that process is no longer the job's.
has_left() {
    local pid
    pid=$(field "$1" pid) && [ -n "$pid" ] && [ "$pid" != "$2" ]
}

# replaced JOB PID: waits for that process to be followed by a ready one.
replaced() {
    await has_left "$1" "$2"
    ready "$1"
}

# kill_job SIGNAL JOB: signals it behind stoker's back, and waits for the next one.
kill_job() {
    local pid
    pid=$(field "$2" pid)
    must test -n "$pid" -a "$pid" != "$(field '' pid)"
    must kill "-$1" "$pid"
    replaced "$2" "$pid"
}

kill_stoker() {
    local pid
    pid=$(field '' pid)
    must kill "-$1" "$pid"
    await has_left '' "$pid"
}

# The inode of the program that stoker is running.
stoker_inode() { stat -L -c %i "/proc/$(field '' pid)/exe"; }
runs_installed_binary() { [ "$(stoker_inode)" = "$(stat -c %i /usr/bin/stoker)" ]; }

# Replaces the binary as an upgrade would, and has stoker become it.
upgrade_stoker() {
    local pid
    pid=$(field '' pid)
    cp /usr/bin/stoker /usr/bin/stoker.new
    mv /usr/bin/stoker.new /usr/bin/stoker
    must stoker reexec
    await runs_installed_binary
    same "$(field '' pid)" "$pid"
}
