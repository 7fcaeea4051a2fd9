# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The engine on cgroup v1, or on the hybrid layout.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh

check 'the guest has cgroup v1 controllers'
must grep -q '^cgroup /sys/fs/cgroup/pids cgroup ' /proc/mounts

engine_runs_a_container
engine_is_uncapped /sys/fs/cgroup/pids
survives KILL docker
survives KILL containerd
finish
