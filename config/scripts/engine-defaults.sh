# Fits the preset's defaults to this device, so that none stops an engine that would start without it.
. parts/options.sh

# For the `adjust` file of [json.daemon].
keys_to_adjust() {
    { flag --live-restore || [ -e "$root/swarm/docker-state.json" ]; } && echo '"live-restore":null'
    flag --containerd && echo '"containerd":null'
    option log-driver || flag --log-opt || echo '"log-opts":{"max-size":"10m","max-file":"2"}'
    # 20.10 must be able to write a key.json. Later engines ignore this key.
    value=/etc/$engine
    [ -e "$value/key.json" ] || { mkdir -p "$value" && touch -r "$value" "$value"; } 2>/dev/null ||
        echo "\"deprecated-key-path\":\"$root/key.json\""
}

# For the preset's command.
variables() {
    key hosts && echo ENGINE_LISTEN_OPTS=
    command -v iptables >/dev/null && return
    # With nftables the engine needs no iptables command, and the flag would turn its rules off.
    option firewall-backend && [ "$value" = nftables ] && return
    option iptables && return
    echo "iptables is not installed: containers get no NAT and no network isolation" >&2
    echo DOCKER_FIREWALL_OPTS=--iptables=false
}

# The command holds what was added to it last time, which is not the user's word.
[ -z "${DOCKER_FIREWALL_OPTS-}" ] || words=${words%%"$DOCKER_FIREWALL_OPTS$nl"*}${words#*"$DOCKER_FIREWALL_OPTS$nl"}
mkdir -p /run/stoker
value=$(keys_to_adjust | tr '\n' ,)
echo "{${value%,}}" >/run/stoker/daemon.adjust~ && mv /run/stoker/daemon.adjust~ /run/stoker/daemon.adjust
variables >"/run/stoker/$engine.env"
exit 0
