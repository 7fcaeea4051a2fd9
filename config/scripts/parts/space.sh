# Room on the engine's disk.

reserve=$root/stoker/reserve

# has_free KIB
has_free() { df -Pk "$root" | awk -v kib="$1" 'END { exit $4 < kib }'; }

# Only a write tells: root may use blocks that df does not count, and the disk may be read-only or out of inodes.
# Leaves the complaint in $value.
has_room() {
    local kib=1024 status
    has_free 4096 && kib=1
    value=$(dd if=/dev/zero of="$root/stoker.probe" bs=1024 count=$kib 2>&1)
    status=$?
    rm -f "$root/stoker.probe" 2>/dev/null
    return $status
}
