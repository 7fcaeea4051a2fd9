# What an engine is told, by its flags and its configuration. $1 is docker, balena-engine or containerd.

engine=$1 nl='
'
IFS=$nl
export LC_ALL=C
words=$nl$STOKER_COMMAND$nl
notes=$STOKER_RUNTIME_DIR/$STOKER_JOB

# flag --NAME, key NAME, option NAME: whether the engine is given it. They leave a text's value in $value.
flag() {
    value=${words##*"$nl$1"[="$nl"]}
    [ "$value" != "$words" ] && value=${value%%"$nl"*}
}
key() {
    value=${keys##*\""$1"\":}
    [ "$value" != "$keys" ] && value=${value#*\"} && value=${value%%\"*}
}
option() { flag "--$1" || key "$1"; }

root=/var/lib/$engine
if [ "$engine" = containerd ]; then
    flag --config || flag -c || value=/etc/containerd/config.toml
    value=$(sed -n "/^ *\[/q; s/^ *root *= *[\"']\([^\"']*\).*/\1/p" "$value" 2>/dev/null)
    root=${value:-$root}
    flag --root && root=$value
else
    config=/etc/$engine/daemon.json own=
    flag --config-file && config=$value
    # The user's own file may be newer than the one that stoker made from it, so it comes last and wins.
    [ "$config" = /run/stoker/daemon.json ] && own=/etc/$engine/daemon.json
    keys=$(cat "$config" ${own:+"$own"} 2>/dev/null | tr -d '\0\t\r\n\134' | sed 's/" *:/":/g' |
        grep -oE '"[a-z-]+": *("[^"]*")?')
    { option data-root || option graph || flag -g; } && root=${value:-$root}
    if option userns-remap && [ -n "$value" ]; then
        for value in "$root"/[0-9]*.[0-9]*; do
            [ -d "$value" ] && root=$value
        done
    fi
fi
root=${root%/}
