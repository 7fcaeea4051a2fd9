# shellcheck shell=dash source-path=SCRIPTDIR/../../../board/guest
# Runs on the board beside stoker or the bare script, on a prepared data root, and prints NAME=NUMBER lines.
. /usr/lib/board/api.sh

fail() {
    echo "$*"
    exit 1
}

uptime() { cut -d ' ' -f 1 /proc/uptime; }
has_stoker() { [ -e /usr/bin/stoker ]; }

# dockerd listens seconds before it answers, so the request that succeeds is already waiting by then.
await_answer() { until api GET /_ping; do sleep 0.5; done; }

# Whatever follows a start is over, and written.
come_to_rest() {
    ! has_stoker || stoker wait --timeout 5m >/dev/null 2>&1 || fail "stoker is not ok: $(stoker status)"
    sleep "$1"
    sync
}

one_container_runs() { api GET /containers/container-1/json && replied '"Running":true'; }

# The first boot only brings the device to the state in which it spends its life.
if [ "$BOOT" = 1 ]; then
    await_answer
    api POST /containers/container-1/start || fail "the container does not start: $(cat $reply)"
    come_to_rest 10
    reboot
    sleep 900
fi

sh /usr/lib/bench/ready.sh || fail 'the time of the boot is unknown'
one_container_runs || fail "the container has not come back: $(cat $reply)"
api GET '/containers/json?all=1'
echo "containers=$(grep -o '"Names":' $reply | wc -l)"
echo "layers=$(find /var/lib/docker/image/overlay2/layerdb/sha256 -mindepth 1 -maxdepth 1 | wc -l)"

come_to_rest 20
if has_stoker; then
    # The first of the minute's checks may still find the changes of the start.
    come_to_rest 45
    sh /usr/lib/bench/idle.sh 180 || fail 'the idle window could not be measured'
fi

for kill in 1 2 3; do
    read -r pid </var/run/docker.pid
    killed=$(uptime)
    kill -KILL "$pid" || fail 'dockerd was not running'
    await_answer
    awk "BEGIN { print \"restart.$kill=\" $(uptime) - $killed }"
    # After 10 s of being ready, a service is started again with no backoff.
    [ $kill = 3 ] || come_to_rest 12
done
one_container_runs || fail "the container did not outlive the kills: $(cat $reply)"
