# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Device settings with the real engine, and boots with good and bad user data.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh

info() { docker info -f "$1"; }
environment_of() { tr '\0' '\n' <"/proc/$(field "$1" pid)/environ"; }

# Nothing connects to these.
proxy=http://127.0.0.1:3128
mirror=http://127.0.0.1:5000/

first_boot() {
    engine_runs_a_container
    check 'with valid user data, everything is up and has its values'
    must stoker wait --timeout ${patience}s
    same "$(field rescue state)" ready
    same "$(info '{{.Labels}}')" '[fleet=orchard]'

    check 'a registry change is pending, and disturbs nothing'
    pid=$(field docker pid)
    must stoker set registry.mirrors=$mirror
    same "$(field '' reboot_required)" registry
    same "$(field docker pid)" "$pid"

    check 'engine.debug applies with no new pid, and so does taking it back'
    must stoker set engine.debug=true
    await prints true info '{{.Debug}}'
    must stoker unset engine.debug
    await prints false info '{{.Debug}}'
    same "$(field docker pid)" "$pid"

    check 'a label that dockerd refuses is rolled back, so it cannot stop the next start'
    for labels in no-equals-sign a=1,a=2; do
        exits 1 stoker set engine.labels=$labels
        shows 'the old values are back'
        same "$(stoker get engine.labels)" fleet=orchard
    done
    same "$(field docker pid)" "$pid"

    check 'and so is one that was set while dockerd was stopped'
    must stoker stop docker
    must stoker set engine.labels=no-equals-sign
    shows 'on trial until docker has started'
    must stoker start docker --no-wait
    ready docker
    await prints 'the old values are back' stoker status
    same "$(info '{{.Labels}}')" '[fleet=orchard]'
    container_untouched

    check 'a proxy reaches dockerd and containerd, and the container has the same pid'
    must stoker set proxy.http=$proxy
    same "$(info '{{.HTTPProxy}}')" $proxy
    must prints "^HTTP_PROXY=$proxy\$" environment_of containerd
    container_untouched

    check 'the registry change is still pending, and the restarted engine has not seen it'
    same "$(field '' reboot_required)" registry
    same "$(info '{{.RegistryConfig.Mirrors}}')" '[]'
}

second_boot() {
    check 'after a reboot the registry change is in force, and the proxy is kept'
    ready docker
    same "$(info '{{.RegistryConfig.Mirrors}} {{.HTTPProxy}}')" "[$mirror] $proxy"
    must prints '"reboot_required":\[\]' stoker status --json
    printf '[engine]\ndebug = "perhaps"\n' >/boot/stoker.toml
}

# rescue_only PLACE
rescue_only() {
    ready rescue
    exits 3 stoker status
    shows "$1"
    same "$(field containerd reason_code) $(field docker reason_code)" 'gate gate'
    same "$(field containerd starts) $(field docker starts)" '0 0'
    must not pidof containerd dockerd
}

case $BOOT in
1) first_boot ;;
2) second_boot ;;
3)
    check 'with well-formed but invalid user data, only the rescue job runs'
    rescue_only /boot/stoker.toml:2
    head -c 300 /usr/bin/busybox >/boot/stoker.toml
    ;;
4)
    check 'with garbage for user data, only the rescue job runs'
    rescue_only /boot/stoker.toml
    check 'mending the file and reload-config opens the gate'
    printf '[engine]\r\ndebug = false' >/boot/stoker.toml
    must stoker reload-config
    ready containerd
    await pidof dockerd
    finish
    ;;
esac
next_boot reboot
