# shellcheck shell=bash disable=SC2154
# Boots a board and follows its console. Sourced.
#
# The guest talks to the host in console lines:
#   board-init        the script is about to run
#   board-says TEXT   a line of the script's output
#   board-cut DELAY   cut the power in DELAY seconds
#   board-cut next DELAY   cut it DELAY seconds into the next boot
#   board-cut [next] flush COUNT   cut it at that flush of the data disk, counted from now or from the next boot
#   board-exit N      the script has ended

# power_on BOOT_NUMBER QEMU_OPTION...: becomes the emulator, which ends by the deadline come what may.
power_on() {
    local arguments="console=$console,115200 loglevel=1 panic=-1 $kernel_args board.boot=$1 $append"
    local limit=$((ends_at > SECONDS ? ends_at - SECONDS : 1))
    if [[ $u_boot ]]; then write_flash "$arguments"; else qemu+=(-append "$arguments"); fi
    exec timeout --foreground -s KILL "${next_cut:-$limit}" "${qemu[@]}" "${@:2}"
}

power_off() {
    local pid
    if read -r pid 2>/dev/null <"$work/qemu.pid"; then
        kill -KILL "$pid" 2>/dev/null || true
    fi
    rm -f "$work/qemu.pid"
}

# follow_boot BOOT_NUMBER: sets `outcome` to the script's exit status, or to panic, reset or silence.
follow_boot() {
    local line emulator ending=clean
    outcome=silence
    [[ -z ${disk_kind-} ]] || start_data_disk "$1"
    power_on "$1" -monitor none -serial stdio -pidfile "$work/qemu.pid" </dev/null >"$work/console" 2>&1 &
    emulator=$!
    [[ -z ${next_cut-}${next_flushes-} ]] || outcome=reset
    next_cut='' next_flushes=''
    while IFS= read -r line; do
        line=${line%$'\r'}
        printf '%s\n' "$line" >>"$log"
        [[ -z $verbose ]] || say "$line"
        case $line in
        *'board-says '*) printf '%s\n' "${line#*board-says }" ;;
        *board-init*) outcome=reset ;;
        *'board-cut flush '* | *'board-cut next flush '*) order_cut_at_flush "$line" ;;
        *'board-cut next '*) next_cut=${line##* } ;;
        *'board-cut '*) outcome=reset && sleep "${line##* }" && power_off ;;
        *'board-exit '*) outcome=${line##* } && power_off ;;
        *'Kernel panic'*) outcome=panic && power_off ;;
        esac
    done <"$work/console"
    # At a reboot the emulator ends by itself, and the disk keeps its power.
    wait "$emulator" 2>/dev/null || [[ $outcome != reset ]] || ending='cut'
    rm -f "$work/qemu.pid"
    [[ -z ${disk_kind-} ]] || stop_data_disk "$ending"
}

# order_cut_at_flush CONSOLE_LINE
order_cut_at_flush() {
    local count=${1##* }
    [[ ${disk_kind-} ]] || give_up 125 "a cut at a flush needs --disk"
    [[ $count =~ ^[1-9][0-9]*$ ]] || give_up 125 "a cut at a flush needs a count of 1 or more"
    if [[ $1 == *'board-cut next '* ]]; then next_flushes=$count; else cut_at_flush "$count"; fi
}

give_up() {
    say "The console's last lines:"
    tail -n 40 "$log" >&2
    say "board/run: $2"
    exit "$1"
}

# Boots until the script ends, and exits as it did.
follow_script() {
    local boot
    mkfifo "$work/console"
    : >"$log"
    for ((boot = 1; ; boot++)); do
        follow_boot "$boot"
        [[ $outcome != [0-9]* ]] || exit "$outcome"
        [[ $outcome != panic ]] || give_up 125 "the kernel panicked"
        ((SECONDS < ends_at)) || give_up 124 "the deadline of $deadline s has passed"
        [[ $outcome == reset ]] || give_up 125 "the board stopped before it ran the script"
    done
}
