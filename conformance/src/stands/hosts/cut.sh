# shellcheck shell=dash
# Cuts the link, and restores it when the input ends or the time is up: SECONDS COUNT CUT... RESTORE...
# COUNT is the number of words in CUT. The link comes back even if the caller is killed or cut off.
trap '' HUP PIPE
seconds=$1 count=$2
shift 2

run_first() {
    index=0
    for word; do
        shift
        [ $((index += 1)) -gt "$count" ] || set -- "$@" "$word"
    done
    exec "$@"
}

if said=$(run_first "$@" </dev/null 2>&1); then
    echo cut
    timeout -s KILL "$seconds" cat >/dev/null 2>&1
else
    echo "failed: $said"
fi
shift "$count"
said=$(exec "$@" </dev/null 2>&1)
status=$?
echo "$said" >&2
exit $status
