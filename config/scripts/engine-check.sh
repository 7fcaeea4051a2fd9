# Before each start. An engine passes over some damage in silence, and comes up without a container. So a new
# finding fails this one attempt, which gives the repairs their turn. The same finding again lets the engine try.
. parts/options.sh
. parts/files.sh
. parts/space.sh

echo "checking the files in $root"
rm -f "$notes.ready"
ln -sfn "$root" "$notes.root"

# containerd makes a new one, and nothing depends on it.
for file in $(existing "$containerd"/io.containerd.grpc.v1.introspection/uuid); do
    grep -qE '^[0-9a-f-]{36}$' "$file" || set_aside "$file"
done

found=$(
    [ -d "$reserve" ] && ! has_room && echo "cannot write in $root: ${value##*: }" | head -n 1
    for file in $(short_layers; records | sift damaged); do
        kind_of "$file"
        { [ -n "$kind" ] || has_copy "$file"; } && echo "damaged (${kind:-record}): /$file"
    done
)
if [ -z "$found" ]; then
    rm -f "$notes.found"
else
    echo "$found"
    [ "$found" != "$(cat "$notes.found" 2>/dev/null)" ] && echo "$found" >"$notes.found" && exit 1
fi
exit 0
