# shellcheck shell=dash source-path=SCRIPTDIR/overlay source-path=SCRIPTDIR/../../../board/guest
# Each boot checks the device, sets it to work, and has the power cut at a seeded flush of its data disk.
# It prints lines of `fact BOOT KIND TEXT`, which figures.awk counts.
. /usr/lib/board/api.sh
. /usr/lib/soak/standing.sh
. /usr/lib/soak/work.sh
. /usr/lib/soak/judge.sh

argument() { sed "s/.*board\.$1=\([a-z0-9]*\).*/\1/" /proc/cmdline; }
disk=$(argument disk) seed=$(argument seed) cuts=$(argument cuts)
# Both are on the system disk, which does not suffer.
books=/var/soak archives=/usr/share/soak

fact() { echo "fact $BOOT $*"; }

# random NAME LIMIT: a number below the limit, which the seed, the boot and the name decide.
random() { echo $((0x$(echo "$seed $BOOT $1" | md5sum | cut -c 1-7) % $2)); }

# keep NAME VALUE: it flushes only the system disk, and so does the engine's files no favour.
keep() { echo "$2" >"$books/new" && sync "$books/new" && mv "$books/new" "$books/$1" && sync "$books"; }

now() { cut -d . -f 1 /proc/uptime; }

# within SECONDS COMMAND...
within() {
    local until=$(($(now) + $1))
    shift
    until "$@"; do
        [ "$(now)" -lt $until ] || return 1
        sleep 0.3
    done
}

show_state() {
    { timeout 20 stoker status; timeout 20 stoker events -n 30; timeout 20 stoker logs -n 20; } 2>&1 | sed 's/^/# /'
}

# abandon KIND TEXT: this device needs help, so the run goes on with a new one.
abandon() {
    fact "$@"
    show_state
    api GET '/containers/json?all=1' && echo "# $(cat $reply)"
    exit 1
}

last_reply() { head -c 300 $reply | tr '\n' ' '; }

engine_answers() { stoker wait docker --timeout 10s >/dev/null 2>&1 && api GET /_ping; }

# Flushes more often than a lying disk lies, so that what came before is really there.
settle() {
    local count value
    value=$(current_label)
    for count in $(seq 12); do
        echo "$count" >/var/lib/soak-settle && sync /var/lib/soak-settle
    done
    keep settled "${value:-0}"
    keep acknowledged "${value:-0}"
}

furnish() {
    make_standing || abandon stuck "the standing things cannot be made: $(last_reply)"
    keep settled 0
    survey >/run/findings
    [ ! -s /run/findings ] || abandon stuck "made anew, and still wrong: $(cut -d '|' -f 2 /run/findings | tr '\n' ';')"
    # stoker's copies follow a change within seconds.
    sleep 5
    sync
}

first_boot() {
    mkdir -p $books
    keep tried 0
    within 180 engine_answers || abandon silent 'the engine did not answer on a new disk'
    { api_load $archives/loaded.tar && api GET /images/loaded/json && note_id loaded && resume_image; } ||
        abandon stuck "no image can be loaded: $(last_reply)"
    furnish
}

after_cut() {
    local work
    work=$(cat $books/work)
    fact cut "$work"
    [ "$(cat $books/doomed)" != $((BOOT - 1)) ] || fact cut boot
    # The counts of free blocks and inodes are out of date after any cut.
    [ "$(grep -c '? yes' /run/e2fsck.log)" -le "$(grep -c '^Free .* count wrong (' /run/e2fsck.log)" ] || fact fsck
    within 180 engine_answers || abandon silent 'the engine did not answer within 180 s'
    fact answered "$(now)"
    survey >/run/findings
    judge_findings /run/findings
    stoker events | sed -n "s/^[^ ]* repair  */fact $BOOT repair /p"
    [ ! -s /run/findings ] || show_state
    judge_losses
    if [ -s /run/findings ]; then
        gone /containers/scratch
        remove_standing
        furnish
    fi
    # A lie, or damage to ext4's journal, can take back the removal with which the last boot ended its own work.
    [ "$disk" = honest ] || gone /containers/scratch || abandon stuck "a container cannot be removed: $(last_reply)"
    "resume_$work" || abandon stuck "the work on a $work cannot be done again: $(last_reply)"
}

cut_during_work() {
    local work doomed=0
    set -- image image image container container volume network setting
    shift "$(random work $#)"
    work=$1
    # One time in four the next boot is cut short too, and the boot after it judges both cuts.
    if [ "$BOOT" -lt "$cuts" ] && [ "$(random early 4)" = 0 ]; then
        doomed=$((BOOT + 1))
        power-cut next flush $((1 + $(random boot "$(flushes_of boot)")))
    fi
    keep work "$work"
    keep doomed $doomed
    power-cut flush $((1 + $(random flush "$(flushes_of "$work")")))
    while "round_$work"; do :; done
    abandon stuck "the work on a $work failed: $(last_reply)"
}

if [ "$BOOT" = 1 ]; then
    first_boot
elif [ "$(cat $books/doomed)" = "$BOOT" ]; then
    # A boot with fewer flushes than that is cut at its end.
    within 180 engine_answers
    power-cut
    sleep 900
else
    after_cut
fi
if [ "$BOOT" -gt "$cuts" ]; then
    echo finished
    exit 0
fi
settle
cut_during_work
