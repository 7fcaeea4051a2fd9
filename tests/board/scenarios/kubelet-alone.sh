# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# The kubelet with no cluster and no address, and two static pods.
. /usr/lib/checks/common.sh
. /usr/lib/checks/pods.sh

rm /etc/kubernetes/kubelet.conf
cp /usr/share/pod.json /etc/kubernetes/manifests/
await answering
must stoker mask apiserver etcd

check 'static pods run, each in one sandbox, and the kubelet opens only its port for health'
await pid_of 111111
await pid_of 222222
pods=$(pods)
sleep 30
same "$(pidof containerd-shim-runc-v2 | wc -w)" 2
exits 1 prints ':10250 ' netstat -ltn

check 'they keep their pids through SIGKILL of the kubelet and of containerd'
kill_job KILL kubelet
kill_job KILL containerd
sleep 60
same "$(pods)" "$pods"
exits 1 test -e /var/lib/notes/stop
finish
