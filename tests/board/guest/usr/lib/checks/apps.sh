# shellcheck shell=dash disable=SC2034,SC2154
# Checks on the app of the overlay `apps`.

compose=/usr/share/gateway/compose.yaml
if [ -x /usr/bin/podman ]; then engine=podman root=/var/lib/containers/storage; else engine=docker root=/var/lib/docker; fi
data=$root/volumes/gateway_data/_data

container() { docker ps -aq --filter label=com.docker.compose.project=gateway --filter "label=com.docker.compose.service=$1"; }

# pids SERVICE...
pids() {
    local service
    for service; do docker inspect -f '{{.State.Pid}}' "$(container "$service")"; done | xargs
}

# serves VERSION
serves() { same "$(docker exec "$(container web)" cat /version 2>&1)" "$1"; }

is_on_trial() { stoker status --json | grep -q '"on_trial":true'; }

# update VERSION: to that version of `web`, under the same tag.
update() {
    make-image "/var/updates/$1.tar" web:latest "$1"
    stoker update gateway --compose $compose --images "/var/updates/$1.tar"
}

# terms SETTLE DEADLINE
terms() {
    printf 'app.gateway = { settle = "%s", deadline = "%s" }\n' "$1" "$2" >/etc/stoker/20-terms.toml
    must stoker reload-config
    ready gateway
}

image_count() { docker images -q | sort -u | wc -l; }
