# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# Follows docs/first-app.md, with the files and the commands that stand there.
. /usr/lib/checks/common.sh

# blocks LANGUAGE
blocks() { awk -v start="\`\`\`$1" '/^```/ { is_within = $0 == start; next } is_within' /docs/first-app.md; }

check 'each command of the page succeeds, and the first version is back at its end'
ready docker
make-image /run/busybox.tar busybox:1.37 1
must docker load -i /run/busybox.tar
mkdir /usr/share/hello
blocks yaml >/usr/share/hello/compose.yaml
blocks toml >/etc/stoker/10-hello.toml
must sh -ec "$(blocks sh)"
shows 'the new version is kept'
same "$(docker logs hello-web-1) $(wget -qO- http://127.0.0.1:8080)" 'version one hello'
finish
