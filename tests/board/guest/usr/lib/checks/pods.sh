# shellcheck shell=dash
# The two pods of the overlay `kubelet`, which are known by how long they sleep.

pid_of() { grep -alx "sleep.$1." /proc/[0-9]*/cmdline 2>/dev/null | cut -d / -f 3 | grep .; }
pods() { echo "$(pid_of 111111) $(pid_of 222222)"; }
