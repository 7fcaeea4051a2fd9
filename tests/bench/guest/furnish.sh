# shellcheck shell=dash source-path=SCRIPTDIR/../../../board/guest
# Loads the images, makes a container of each, and prints that part of the data root in base64.
. /usr/lib/board/api.sh

refused() {
    cat $reply
    exit 1
}

api_patience=600
until api GET /_ping; do sleep 1; done
api_load /usr/share/images.tar || refused
for number in $(seq "$(sed 's/.*board\.containers=\([0-9]*\).*/\1/' /proc/cmdline)"); do
    api POST "/containers/create?name=container-$number" '{"Image":"image-'"$number"'","Cmd":["/busybox","sleep","9999999"],
        "HostConfig":{"Binds":["/usr/bin/busybox:/busybox:ro"],"NetworkMode":"none","RestartPolicy":{"Name":"unless-stopped"}}}' ||
        refused
done
# The kernel makes a work folder anew at each mount, and leaves it with no permissions.
rm -rf /var/lib/docker/overlay2/*/work/work
tar -c -z -C /var/lib/docker image overlay2 containers | base64 -w 1000
