# shellcheck shell=dash disable=SC2154
# Holds what a survey found against what stoker says that it lost.

# Prints the `what` of each loss.
losses() { stoker status --json | grep -oE '"what": ?"([^"\\]|\\.)*"' | sed 's/^"what": \?"//; s/"$//'; }
is_named() { losses | grep -qE -- "$1"; }

# judge_findings FILE
judge_findings() {
    local class what pattern
    while IFS='|' read -r class what pattern; do
        if [ "$disk" = honest ]; then
            fact lost "$what"
        elif [ "$class" = bytes ]; then
            fact bytes "$what"
        # A disk that takes back a whole write leaves no trace by which anything could know of it.
        elif [ "$class $disk" = 'forgot lying' ] && ! is_named "$pattern"; then
            fact forgot "$what"
        # An old layer is read in the background, and named by the next health check.
        elif within 150 is_named "$pattern"; then
            fact named "$what"
        else
            fact unnamed "$what"
        fi
    done <"$1"
}

# Counts the losses that status names, and acknowledges them.
judge_losses() {
    local what standing
    losses >/run/losses
    [ -s /run/losses ] || return 0
    standing="runner|sleeper|$(id_of runner)|$(id_of sleeper)|$(image_names)"
    while read -r what; do
        if echo "$what" | grep -qE "$standing"; then
            other_loss "$what"
        elif echo "$what" | grep -qE "loaded:latest|$(id_of loaded)"; then
            fact loss-loading "$what"
        # A container that was half made has no name yet.
        elif echo "$what" | grep -qE 'scratch|container [0-9a-f]{12}'; then
            fact loss-scratch "$what"
        else
            other_loss "$what"
        fi
    done </run/losses
    stoker status >/run/status
    grep -q '^degraded' /run/status || fact misreported "with losses, status begins: $(head -n 1 /run/status)"
    grep -q 'lost: ' /run/status || fact misreported 'status has no line for its losses'
    stoker acknowledge >/dev/null || fact misreported 'acknowledge failed'
    [ -z "$(losses)" ] || fact misreported 'acknowledge did not clear the losses'
}

other_loss() {
    fact loss-other "$1"
    [ "$disk" != honest ] || fact lost "by stoker's own word, $1"
}
