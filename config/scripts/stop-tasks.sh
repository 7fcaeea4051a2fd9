# Stops containerd's tasks at shutdown. `signal` sends each its image's stop signal. `wait` gives them 10 seconds,
# once containerd has gone: its restart monitor would start them again.

pids=$STOKER_RUNTIME_DIR/containerd.stopping
if [ "$1" = signal ]; then
    for space in $(ctr namespaces list -q); do
        ctr -n "$space" task list | while read -r task pid state; do
            case $state in
            PAUSED) ctr -n "$space" task resume "$task" ;;
            RUNNING) ;;
            *) continue ;;
            esac
            echo "$pid" >>"$pids"
            ctr -n "$space" task kill "$task"
        done
    done
elif [ -e "$pids" ]; then
    looks=10
    while read -r pid; do
        while [ -d "/proc/$pid" ] && [ $((looks -= 1)) -ge 0 ]; do sleep 1; done
        [ ! -d "/proc/$pid" ] || kill -KILL "$pid"
    done <"$pids"
    rm "$pids"
fi
