# Runs its arguments, and starts them over on SIGHUP. A restart of the container would not do for
# Tilt's live update, because it would discard the files that were copied in.
trap 'again=1; kill "$child"' HUP
trap 'again=; kill "$child"' TERM INT

again=1
while [ -n "$again" ]; do
    again=
    "$@" &
    child=$!
    # A signal interrupts `wait` while the child is still shutting down.
    while wait "$child"; status=$?; kill -0 "$child" 2>/dev/null; do :; done
done
exit "$status"
