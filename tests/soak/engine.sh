# shellcheck shell=dash source-path=SCRIPTDIR/../board/guest
# Each boot checks the device, sets it to work, and has the power cut at a random instant.
. /usr/lib/checks/common.sh
. /usr/lib/checks/damage.sh
. /usr/lib/checks/slots.sh

root=/var/lib/docker image=127.0.0.1:5000/pulled patience=300
argument() { sed "s/.*board\.$1=\([0-9]*\).*/\1/" /proc/cmdline; }

# random NAME LIMIT: a number below the limit, which the seed, the boot and the name decide.
random() { echo $((0x$(echo "$(argument seed) $BOOT $1" | md5sum | cut -c 1-7) % $2)); }

# note_cut DURING: the list is on the data disk, ahead of the cut.
note_cut() { echo "$1" >>/data/cuts && sync /data/cuts; }
cuts_are_left() { [ "$(wc -l </data/cuts)" -lt "$(argument cuts)" ]; }

# cut_within SECONDS
cut_within() { power-cut "$(random seconds "$1").$(random fraction 100)"; }

# Three layers, with the sums of their files.
publish() {
    local layer from=busybox
    for layer in 1 2 3; do
        must docker run --name layer $from sh -c "mkdir /$layer; for n in \$(seq 20); do
            head -c \$((n * 5000)) /dev/urandom >/$layer/\$n; done; md5sum /$layer/* >/$layer.sums"
        must docker commit layer $image
        must docker rm layer
        from=$image
    done
    await docker push $image
    must docker rmi $image
}

pull() { docker pull -q $image && docker run --rm $image sh -c 'for n in 1 2 3; do md5sum -cs /$n.sums && [ -s /$n.sums ] || exit; done'; }
keep_pulling() { while :; do docker rmi -f $image; pull; done >/dev/null 2>&1; }

if [ "$BOOT" = 1 ]; then
    furnish
    publish
    must stoker restart docker
    touch /data/cuts
    sync
fi

# The boot, with whatever repair, trial or rejection it holds, is cut short too.
if [ "$BOOT" != 1 ] && cuts_are_left && [ "$(random early 4)" = 0 ]; then
    note_cut boot
    cut_within 30
    sleep 900
fi
sit_out_a_broken_image

current="after cut $(wc -l </data/cuts), the engine is back with no help, and nothing is lost"
nothing_is_lost
await off_trial
current="after cut $(wc -l </data/cuts), the image that was being pulled can be pulled, and is whole"
await wget -q -O /dev/null http://127.0.0.1:5000/v2/
must pull
stoker events | grep ' repair' | sed 's/^/# /'
current=''

if ! cuts_are_left; then
    check "$(sort /data/cuts | uniq -c | xargs) cuts, and nothing was lost"
    finish
fi

case $(random work 6) in
0)
    note_cut settings
    while :; do stoker set engine.labels=at="$(now)" proxy.no_proxy="host$(now)"; done >/dev/null 2>&1 &
    ;;
1)
    note_cut repair
    stop_engine
    set -- network/files/local-kv.db volumes/metadata.db image/overlay2/repositories.json volumes/bound/opts.json
    shift "$(random file $#)"
    sync
    damage zeroed "$root/$1"
    start_engine
    cut_within 8
    sleep 900
    ;;
2)
    note_cut update
    if [ "$(random image 2)" = 0 ]; then install_image good; else install_image broken; fi
    power-cut next "$((1 + $(random next 60)))"
    next_boot reboot
    ;;
*) note_cut pull ;;
esac
keep_pulling &
cut_within 20
sleep 900
