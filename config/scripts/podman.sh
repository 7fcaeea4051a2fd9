# What podman leaves to systemd. $1 is defaults, start, stop or check, and the rest are podman's own options.
# shellcheck disable=SC2046,SC2086

verb=$1
shift
notes=$STOKER_RUNTIME_DIR/$STOKER_JOB
stopped=${STOKER_STATE_DIR:-/var/lib/stoker}/podman.stopped

# Lists the `unless-stopped` containers that the user has stopped, which podman forgets at a reboot.
remember() {
    ids=$(podman "$@" ps -aq -f restart-policy=unless-stopped) || return
    [ -z "$ids" ] || ids=$(podman "$@" inspect -f '{{.ID}} {{.State.Running}} {{or .State.StoppedByUser .State.StartedAt.IsZero}}' $ids |
        while read -r id running by_user; do
            [ $running = false ] && { [ $by_user = true ] || grep -qs $id "$stopped"; } && echo $id
        done | sort)
    [ "$ids" = "$(cat "$stopped" 2>/dev/null)" ] || { echo "$ids" >"$stopped~" && sync && mv "$stopped~" "$stopped"; }
}

case $verb in
defaults)
    # The podman command reads /etc alone. Where that is read-only, the API and the boot still have the bound.
    own=/etc/containers/containers.conf.d/00-stoker.conf bound=/run/stoker/containers.conf
    mkdir -p /run/stoker
    rm -f /run/stoker/podman.env
    if grep -Els '^ *log_(size_max|driver)' /usr/share/containers/containers.conf /etc/containers/containers.conf \
        /etc/containers/containers.conf.d/* | grep -vqx $own || [ -n "${CONTAINERS_CONF-}" ]; then
        rm -f $own
    else
        printf '# From the podman preset of stoker.\n[containers]\nlog_size_max = 10485760\n' >$bound
        cmp -s $bound $own || { mkdir -p ${own%/*} && cp $bound $own~ && sync && mv $own~ $own; } 2>/dev/null ||
            echo CONTAINERS_CONF_OVERRIDE=$bound >/run/stoker/podman.env
    fi
    ;;
start)
    [ -e "$notes.started" ] && exit
    for id in $(podman "$@" ps -aq --no-trunc -f restart-policy=unless-stopped); do
        grep -qs $id "$stopped" || podman "$@" start $id
    done
    podman "$@" start --all -f restart-policy=always
    true >"$notes.started"
    ;;
stop)
    remember "$@"
    podman "$@" unpause --all
    podman "$@" stop --all
    ;;
check)
    remember "$@"
    now=$(cut -d . -f 1 /proc/uptime) ids=$(podman "$@" ps -q)
    [ -z "$ids" ] || podman "$@" inspect -f '{{with .Config.Healthcheck}}{{printf "%.0f" .Interval.Seconds}}{{else}}0{{end}} {{.ID}}' $ids |
        while read -r interval id; do
            last=$(sed -n "s/^$id //p" "$notes.checked" 2>/dev/null)
            if [ "$interval" -gt 0 ] && [ $((now - ${last:--interval})) -ge "$interval" ]; then
                last=$now
                podman "$@" healthcheck run $id </dev/null >/dev/null
            fi
            echo $id $last
        done >"$notes.checking" && mv "$notes.checking" "$notes.checked" 2>/dev/null
    # A container's health is not the service's.
    exit 0
    ;;
esac
