# shellcheck shell=bash disable=SC2154
# The soak on a disk that suffers. Sourced by tests/soak/run.

# The emulator pays dearly for switching page tables at each system call, and for code that moves at each exec.
quick_kernel='mitigations=off nokaslr norandmaps init_on_alloc=0'

# Prints the figures so far, and fails if they hold a failure.
disk_figures() {
    echo "The $disk disk, from seed $first_seed, in $SECONDS s. The results are in $results."
    cat "$results/facts" "$results"/*.console | awk -f tests/soak/disk/figures.awk | tee "$results/figures"
}

make_archives() {
    mkdir -p "$1"
    make_archive "$1/standing.tar" arm64 2 500 standing
    make_archive "$1/loaded.tar" arm64 3 3000 loaded
}

cuts_made() { grep -c '^fact [0-9]* cut ' "$results/facts" || true; }

# disk_board CUTS: a new device. It runs in the background so that a signal is handled at once.
disk_board() {
    local status=0 before
    before=$(wc -l <"$results/facts")
    echo "$disk, seed $seed" | tee -a "$results/facts"
    board/run --board arm64 --stoker "$stoker" --disk "$disk" --seed "$seed" --package netcat-openbsd \
        --deadline $((600 + $1 * 120)) --log "$results/$seed.console" --append "$quick_kernel board.cuts=$1 board.seed=$seed" \
        --overlay tests/soak/disk/overlay --overlay "$results/overlay" tests/soak/disk/cuts.sh \
        </dev/null >>"$results/facts" &
    board_pid=$!
    tail -n "+$((before + 2))" -f --pid $board_pid "$results/facts" &
    wait $board_pid || status=$?
    board_pid=
    wait
    # A script that abandons its device has already said why.
    ((status == 0)) || tail -n "+$((before + 1))" "$results/facts" | grep -E '^fact [0-9]+ (silent|stuck) ' >/dev/null ||
        echo "fact 0 broken board/run exited $status" | tee -a "$results/facts"
}

interrupted() {
    trap '' INT TERM HUP
    [[ -z ${board_pid-} ]] || kill "$board_pid" 2>/dev/null || true
    wait
    disk_figures || true
    exit 130
}

# A device that needs help is replaced by a new one with the next seed, which takes the cuts that are left.
disk_soak() {
    local made=0 before
    first_seed=$seed results=target/soak/$disk-$seed
    rm -rf "$results"
    make_archives "$results/overlay/usr/share/soak"
    touch "$results/facts" "$results/$seed.console"
    trap interrupted INT TERM HUP
    for (( ; made < cuts; seed++)); do
        before=$made
        disk_board $((cuts - made))
        made=$(cuts_made)
        ((made > before)) || break
    done
    disk_figures && ((made >= cuts))
}
