# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Debian's own units, imported and not edited, run the engine.
. /usr/lib/checks/common.sh
. /usr/lib/checks/engine.sh

check "Debian's docker.service, docker.socket and containerd.service import to a valid configuration"
[ "$(cat /run/import-status)" = 0 ] || fail "$(cat /run/import-notes)"
must stoker check

engine_runs_a_container

check 'the socket has the owner and mode of docker.socket'
same "$(stat -c '%U:%G %a' /run/docker.sock)" 'root:docker 660'

survives KILL docker
finish
