# Has the engine reload, and fails unless it took the configuration: it would not start with one that it refuses.
# With $2 = shutdown, live-restore is turned off, so that the SIGTERM that follows stops each container by its
# own signal and timeout. A `stop` command would keep `unless-stopped` containers down at the next boot.
. parts/options.sh

if [ "${2-}" = shutdown ]; then
    grep -q '"live-restore"' "$config" || exit 0
    sed -i 's/"live-restore": true/"live-restore": false/' "$config"
fi

mark="reloading, at uptime $(cut -d ' ' -f 1 /proc/uptime)"
echo "$mark"
logged() { cat "$STOKER_RUNTIME_DIR/jobs/$STOKER_JOB"/log.[0-9]* | sed -n "/$mark/,\$p" | grep -qE "$1"; }
says='msg(=|":)"'

# The pause keeps an earlier reload's event out of this second.
sleep 1
since=$(date +%s)
kill -HUP "$MAINPID" || exit

# A refusal can be in any words. Success is an event, and a line in the log that 28 also writes after one kind of refusal.
looks=20 witness=
while [ $((looks -= 1)) -ge 0 ] && sleep 1 && kill -0 "$MAINPID"; do
    if logged "${says}Reloaded configuration"; then
        logged "${says}Error reconfiguring" || exit 0
        looks=0
    fi
    if events=$("$engine" -H "unix:///run/$engine.sock" events -f type=daemon --since "$since" --until "$(date +%s)" 2>/dev/null); then
        [ -z "$events" ] || exit 0
        witness=yes
    fi
    if logged 'level(=|":")(error|fatal)'; then
        witness=yes
        [ $looks -lt 6 ] || looks=6
    fi
done
# With no client and a quiet log, all there is to go by is that a refusal is always an error.
[ $looks -lt 0 ] && [ -z "$witness" ] && ! logged "${says}Got signal" && exit 0
echo "$engine did not confirm that it took the configuration"
exit 1
