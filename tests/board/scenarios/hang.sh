# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# A hung containerd and a hung dockerd, under the preset's own checks and timings.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh

engine_runs_a_container
survives STOP containerd
survives STOP docker
finish
