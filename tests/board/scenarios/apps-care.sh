# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# An app with bad input, settings, a registry, a lost image and a device that is late.
. /usr/lib/checks/common.sh
. /usr/lib/checks/apps.sh

# refused CAUSE OPTION...
refused() {
    local cause=$1
    shift
    exits 2 stoker update gateway "$@"
    shows "$cause"
}

# variant NAME SCRIPT: the compose file, edited by sed.
variant() { sed "$2" $compose >"/var/updates/$1.yaml"; }

# offset_of TEXT FILE: where the line that is TEXT begins.
offset_of() { strings -t d "$2" | awk -v text="$1" '$2 == text && NF == 2 { print $1 }'; }

if [ "$BOOT" = 1 ]; then
    ready gateway
    mkdir -p /var/updates
    check 'bad input changes nothing, and its cause is named'
    before="$(pids db web side) $(docker images -q --no-trunc web:latest) $(image_count)"
    variant typo 's/restart: always/restrat: always/'
    refused restrat --compose /var/updates/typo.yaml
    shows /var/updates/typo.yaml
    refused 'no such file' --compose /var/updates/absent.yaml
    refused 'No such file' --compose $compose --images /var/updates/absent.tar
    head -c 100000 /usr/share/gateway/web.tar >/var/updates/cut.tar
    refused 'cut short' --compose $compose --images /var/updates/cut.tar
    make-image /var/updates/foreign.tar web:latest 9 s390x
    refused 'another processor: s390x' --compose $compose --images /var/updates/foreign.tar
    make-image /var/updates/damaged.tar web:latest intact
    printf broken | dd of=/var/updates/damaged.tar bs=1 seek="$(offset_of intact /var/updates/damaged.tar)" conv=notrunc 2>/dev/null
    refused 'cut short or damaged' --compose $compose --images /var/updates/damaged.tar
    truncate -s 100G /var/updates/huge.tar
    refused 'no room' --compose $compose --images /var/updates/huge.tar
    variant unknown 's|web:latest|127.0.0.1:5000/web|'
    refused 'cannot pull 127.0.0.1:5000/web' --compose /var/updates/unknown.yaml
    exits 2 stoker rollback gateway
    programs=$(find /usr -name docker-compose -type f)
    for program in $programs; do chmod -x "$program"; done
    refused 'no Compose' --compose $compose
    for program in $programs; do chmod +x "$program"; done
    same "$(pids db web side) $(docker images -q --no-trunc web:latest) $(image_count)" "$before"

    check 'a setting reaches the compose file, and replaces only the container that has it'
    others=$(pids db side)
    must stoker set "fleet.site=north \$1"
    must prints 'serving version 1 at north [$]1' stoker logs gateway
    same "$(pids db side)" "$others"

    check 'the containers outlast a kill of their keeper and of the engine'
    all=$(pids db web side)
    kill_job KILL gateway
    kill_job KILL $engine
    ready gateway
    same "$(pids db web side)" "$all"

    check 'an update pulls its tag again, and a rollback needs no registry'
    printf 'version: 0.1\nstorage: { filesystem: { rootdirectory: /var/registry } }\nhttp: { addr: "127.0.0.1:5000" }\n' >/run/registry.yml
    docker-registry serve /run/registry.yml >/dev/null 2>&1 &
    registry=$!
    for version in 2 3; do
        make-image /var/updates/push.tar 127.0.0.1:5000/web:latest $version
        must docker load -i /var/updates/push.tar
        await docker push 127.0.0.1:5000/web
        must docker rmi 127.0.0.1:5000/web
        [ $version = 2 ] || must docker tag "$pulled" 127.0.0.1:5000/web
        must stoker update gateway --compose /var/updates/unknown.yaml
        serves $version
        pulled=$(docker images -q 127.0.0.1:5000/web:latest)
    done
    # Older images are pruned after the verdict.
    await prints "^3$" image_count

    check 'an image that is gone comes back from its registry, and another from its archive'
    must docker rm -f "$(container web)" "$(container side)" "$(container db)"
    docker images -q | sort -u | xargs docker rmi -f >/dev/null 2>&1
    await prints . container web
    ready gateway
    serves 3
    must update 4
    must kill $registry
    must stoker rollback gateway
    serves 3

    check 'stop and start take the containers along'
    must stoker stop gateway
    same "$(docker ps -q | wc -l)" 0
    must stoker status
    must stoker start gateway
    same "$(docker ps -q | wc -l)" 3

    mknod /dev/adapter c 1 5
    sed -i 's|^  side:|&\n    devices: [/dev/adapter]|' $compose
    check 'a compose file that has changed is an update'
    must stoker reload-config
    ready gateway
    serves 1
    must prints /dev/adapter docker inspect "$(container side)"
    # podman keeps a device's numbers, and starts its container without the file.
    [ $engine = docker ] || finish
    next_boot stoker reboot
fi

check 'a device that is late keeps only its own container down, and is named'
await prints 'gateway: .*/dev/adapter' stoker status
await prints 'serving version 1' stoker logs gateway
mknod /dev/adapter c 1 5
ready gateway
must stoker wait --timeout 60s
finish
