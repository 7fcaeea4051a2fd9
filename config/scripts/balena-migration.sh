# Tells of the progress of a migration from aufs, until the engine is ready or has stopped.
# That work is hard links and removals, for which the kernel counts no I/O; they show in the disk's usage.
. parts/options.sh

[ "${BALENA_MIGRATE_OVERLAY+set}" ] && [ -d "$root/aufs" ] || exit 0
export NOTIFY_SOCKET="$STOKER_RUNTIME_DIR/jobs/$STOKER_JOB/notify"
echo $$ >"$notes.migrating"
while sleep 3 && grep -qsx $$ "$notes.migrating"; do
    stoker notify "STATUS=$(stat -f -c 'migrating from aufs; %f blocks and %d inodes are free' "$root")"
done >/dev/null 2>&1 &
