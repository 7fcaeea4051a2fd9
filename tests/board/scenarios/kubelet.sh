# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# A whole cluster of one node. `host` is a static pod on the host's network, and `web` is made through the API.
. /usr/lib/checks/common.sh
. /usr/lib/checks/pods.sh

# kube PATH [CURL_OPTION...]
kube() {
    local path=$1
    shift
    curl -fsk -m 60 -H 'Authorization: Bearer board' -H 'Content-Type: application/json' "$@" "https://127.0.0.1:6443/api/v1/$path"
}

# slowly COMMAND...: for `await`, since the API server needs the one processor.
slowly() { "$@" || { sleep 4 && false; }; }

# The kubelet looks at each pod within seconds of its start, and would stop one then.
pods_are_untouched() {
    await prints 'SyncLoop ADD.*default/web' tail_of_kubelet
    sleep 20
    same "$(pods)" "$pods"
}
tail_of_kubelet() { stoker logs kubelet | sed -n "H; /Started kubelet/h; \${g; p}"; }

if [ "$BOOT" = 1 ]; then
    check 'with etcd started last and the kubelet first, the node becomes Ready'
    ready kubelet
    ready apiserver
    await slowly prints '"reason": *"KubeletReady"' kube nodes/board
    must stoker doctor

    check 'the kubelet listens only on loopback, and serves no anonymous request'
    exits 1 prints . sh -c "netstat -ltn | tail -n +3 | grep -v ' 127[.]0[.]0[.]1:'"
    same "$(curl -sk -o /dev/null -w '%{http_code}' https://127.0.0.1:10250/pods)" 401

    check 'a pod that is made through the API runs on a CNI bridge'
    await slowly kube namespaces/default/pods -d @/usr/share/pod.json
    await slowly prints '"phase": *"Running"' kube namespaces/default/pods/web
    must prints '"podIP": *"10.244.0.2"' kube namespaces/default/pods/web
    must ping -c 1 10.244.0.2
    await pid_of 111111
    await pid_of 222222
    pods=$(pods)

    check 'both pods keep their pids through SIGKILL of the kubelet'
    kill_job KILL kubelet
    pods_are_untouched
    check '... of containerd'
    kill_job KILL containerd
    pods_are_untouched
    check '... of stoker, and of its stand-in for logind'
    kill_stoker KILL
    kill_job KILL kubelet-logind
    pods_are_untouched
    check '... and through a change of the proxy'
    must stoker set proxy.https=http://127.0.0.1:3128 proxy.no_proxy=127.0.0.1
    for job in kubelet containerd; do must grep -aq HTTPS_PROXY=http://127.0.0.1:3128 "/proc/$(field $job pid)/environ"; done
    pods_are_untouched

    dd if=/dev/zero of=/var/lib/kubelet/cpu_manager_state bs=62 count=1 conv=notrunc 2>/dev/null
    for host in 3 4 5 6; do printf '%064d\r\neth0' $host >/var/lib/cni/networks/pods/10.244.0.$host; done
    touch /var/lib/no-date
    sync
    date +%s >/var/lib/date
    sync
    next_boot power-cut
fi

check 'with no date, the kubelet waits and says why'
await prints 'kubelet is waiting for the date' stoker status
exits 1 pidof kubelet
must date -s "@$(($(cat /var/lib/date) + 600))"

check 'after a power cut, a zeroed checkpoint and leaked addresses, both pods are back'
await pid_of 111111
await slowly pid_of 222222
must test -e /var/lib/kubelet/cpu_manager_state.damaged
must stoker wait --timeout 10m

check 'an API server that is away disturbs neither the kubelet nor a pod'
pods=$(pods) kubelet=$(field kubelet pid)
must stoker stop apiserver
sleep 200
same "$(pods) $(field kubelet pid)" "$pods $kubelet"

check 'at a shutdown the pod gets its preStop hook and its grace'
kill_job KILL kubelet-logind
sleep 10
exits 1 test -e /var/lib/notes/stop
must stoker shutdown
same "$(xargs </var/lib/notes/stop)" 'hook finished'
exits 1 pid_of 111111
finish
