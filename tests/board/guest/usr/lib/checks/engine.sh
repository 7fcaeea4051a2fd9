# shellcheck shell=dash disable=SC2154
# Checks on the real engine that several scenarios share.

container_pid() { docker inspect -f '{{.State.Pid}}' app; }

# The container `app` stops slowly, and only for its own signal. It mounts the API socket.
start_container() {
    must import-busybox
    mkdir -p /var/lib/app
    must docker run -d --name app --restart unless-stopped --stop-signal USR1 --stop-timeout 60 \
        -v /var/lib/app:/app -v /run/docker.sock:/run/docker.sock "$@" busybox \
        sh -c 'trap "sleep 2; echo stopped >>/app/stops; exit" USR1; sleep 999999 & wait'
    app=$(container_pid)
    must test -d "/proc/$app/fd"
}

container_untouched() {
    same "$(container_pid)" "$app"
    await docker exec app true
}

container_returned() {
    ready docker
    await prints true docker inspect -f '{{.State.Running}}' app
    same "$(grep -c stopped /var/lib/app/stops)" "$1"
}

engine_runs_a_container() {
    check 'the engine becomes ready, and runs a container'
    ready docker
    start_container "$@"
    container_untouched
}

# survives SIGNAL JOB
survives() {
    check "after SIG$1 of $2, the container has the same pid and docker exec works"
    kill_job "$1" "$2"
    container_untouched
}

limit() { awk -v name="Max $2" 'index($0, name) == 1 { print $(NF - 2), $(NF - 1) }' "/proc/$1/limits"; }

# engine_is_uncapped PIDS_MOUNT
engine_is_uncapped() {
    local pid group
    check 'dockerd has 1048576 files, unlimited processes, no core dumps and no cap on pids'
    pid=$(field docker pid)
    same "$(limit "$pid" 'open files')" '1048576 1048576'
    same "$(limit "$pid" processes)" 'unlimited unlimited'
    same "$(limit "$pid" 'core file size')" '0 0'
    same "$(cat "/proc/$pid/oom_score_adj")" -500
    same "$(cat "/proc/$(field containerd pid)/oom_score_adj")" -999
    must grep -qx "$pid" "$1/stoker/docker/cgroup.procs"
    same "$(cat "$1/stoker/docker/pids.max")" max

    check 'after stoker restart, caps written on its cgroups are gone, and the container has the same pid'
    for group in stoker stoker/docker; do
        echo 900 >"$1/$group/pids.max"
        same "$(cat "$1/$group/pids.max")" 900
    done
    # With this one, stoker cannot even fork.
    must sh -c "echo 1 >$1/stoker/_supervisor/pids.max"
    must stoker restart docker
    must has_left docker "$pid"
    same "$(cat "$1/stoker/pids.max" "$1/stoker/docker/pids.max" | xargs)" 'max max'
    container_untouched
}

memory_is_within_budget() {
    local budget=128 memory own
    check "stoker holds at most $budget KiB of anonymous memory, with what its forks share"
    memory=$(cat "/proc/$(field '' pid)/smaps_rollup")
    own=$(echo "$memory" | awk '$1 == "Anonymous:" { print $2 }')
    echo "# anonymous $own KiB, PSS $(echo "$memory" | awk '$1 == "Pss:" { print $2 }') KiB," \
        "runtime folder $(du -sk /run/stoker | cut -f 1) KiB"
    must test "$own" -le $budget
}
