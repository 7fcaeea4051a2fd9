# shellcheck shell=dash source-path=SCRIPTDIR/../guest
# A 32-bit board whose clock has passed 2038.
. /usr/lib/checks/common.sh

ready idle
# The guest's own date may be unable to set it, but the clock runs on by itself.
must date -s '2038-01-19 03:14:06'
passed() { [ "$(now)" -gt "$1" ]; }
await passed $(($(now) + 3))

check 'files that were written after 2038 are read'
printf '[service.late]\ncommand = ["sleep", "999999"]\n' >/etc/stoker/late.toml
must stoker reload-config
ready late

check 'an exit after 2038 has its true date'
kill_job KILL late
await prints late stoker history
shows 2038-01-19
finish
