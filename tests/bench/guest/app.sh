# shellcheck shell=dash source-path=SCRIPTDIR/../../../board/guest
# Runs on the board beside an app of 20 containers, and prints NAME=NUMBER lines.
. /usr/lib/board/api.sh

fail() {
    echo "$*"
    exit 1
}

uptime() { cut -d ' ' -f 1 /proc/uptime; }

until stoker events >/dev/null 2>&1; do sleep 1; done
stoker wait --timeout 1h >/dev/null 2>&1 || fail "stoker is not ok: $(stoker status)"
echo "healthy=$(stoker status | grep -c 'running  *healthy')"
# The copies of the engine's files follow its last change, and ext4 writes that out.
sleep 130
sync
sh /usr/lib/bench/idle.sh 180 || fail 'the idle window could not be measured'

for kill in 1 2 3; do
    api GET "/containers/twenty_s${kill}_1/json"
    pid=$(reply_field Pid) killed=$(uptime)
    kill -KILL "$pid" || fail 'the container was not running'
    while stoker status | grep -q "^twenty_s${kill}_1  *running  *healthy"; do sleep 0.1; done
    awk "BEGIN { print \"shown.$kill=\" $(uptime) - $killed }"
    sleep 20
done
