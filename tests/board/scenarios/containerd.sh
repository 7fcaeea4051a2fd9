# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The containerd preset.
. /usr/lib/checks/common.sh

task_pid() { ctr -n apps task list | awk '$1 == "app" && $3 == "RUNNING" { print $2 }'; }

check 'containerd becomes ready, and runs a task'
ready containerd
mkdir -p /root/task/bin
cp /usr/bin/busybox /root/task/bin/sh
must ctr -n apps run -d --null-io --rootfs /root/task app \
    /bin/sh -c 'trap "echo stopped >/stops; exit" TERM; echo >/started; sleep 999999 & wait'
await test -e /root/task/started
app=$(task_pid)

check 'the task outlives SIGKILL of containerd'
kill_job KILL containerd
same "$(task_pid)" "$app"

check "the preset's health check passes with a damaged uuid file, which \`ctr version\` does not"
must ctr version
head -c 36 /dev/zero >/var/lib/containerd/io.containerd.grpc.v1.introspection/uuid
exits 1 ctr version
printf '%s\n' '[step.probe]' 'run = "on-demand"' 'attempts = 1' \
    'command = ["builtin:containerd-probe", "containerd"]' >/etc/stoker/50-probe.toml
must stoker reload-config
must stoker start probe

check 'and fails when containerd does not answer'
must stoker stop containerd
exits 1 stoker start probe
must stoker start containerd

check 'shutdown asks a paused task to stop, which the restart monitor does not undo, and leaves no shim'
must ctr -n apps container label app containerd.io/restart.status=running
must ctr -n apps task pause app
must stoker shutdown
same "$(cat /root/task/stops)" stopped
must not pidof containerd containerd-shim-runc-v2
finish
