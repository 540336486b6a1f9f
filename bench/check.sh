#!/bin/bash
# The model checker beside Spin, on the SRP credit model and its Promela twin; then a default and a deep check.
set -euo pipefail
: "${FABRICHECK:?set it to the release binary}"
twin=$(realpath "$(dirname "$0")/credits.pml")
FABRICHECK=$(realpath "$FABRICHECK")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Runs a command with its output in `out`, and sets `status`, `seconds`, `cpu` and `mib`.
measure() {
    local user system kib
    status=0
    /usr/bin/time -q -o usage -f '%e %U %S %M' "$@" >out 2>/dev/null || status=$?
    read -r seconds user system kib <usage
    cpu=$(awk "BEGIN { print $user + $system }")
    mib=$((kib / 1024))
}

# Sets `states` too.
check() {
    measure "$FABRICHECK" check --json "$@"
    states=$(awk '/"states":/ { sum += $2 } END { print sum }' out)
}

# Spin's stack and hash table are sized to the model, as an expert would, and it searches to the end as we do.
compare() {
    local credits=$1 fault=$2 depth=$3 table=$4 flags=() defines=()
    if [[ $fault != none ]]; then
        flags=(--fault "$fault")
        defines=(-DSTARVATION)
    fi
    check srp-credits --credits "$credits" "${flags[@]}"
    local our_status=$status our_seconds=$seconds our_cpu=$cpu our_mib=$mib

    # shellcheck disable=SC2016 # The inner shell expands them.
    measure bash -c 'spin "${@:3}" && gcc -O2 -w -DSAFETY -o pan pan.c && ./pan -n -c0 "-m$1" "-w$2"' \
        spin "$depth" "$table" "-DLIMIT=$credits" "${defines[@]}" -a "$twin"
    local spin_states errors
    spin_states=$(awk '/states, stored/ { printf "%d", $1 }' out)
    errors=$(awk '/errors:/ { print $NF }' out)
    if grep -q 'depth too small' out || ((spin_states != states || (errors > 0) != our_status)); then
        echo "the twins disagree: $states states and status $our_status; Spin $spin_states and $errors errors" >&2
        exit 1
    fi
    echo "srp-credits, $credits credits, fault $fault: $states states, exit status $our_status, $errors errors in Spin"
    echo "  fabricheck  $our_seconds s, $our_cpu s of CPU, $our_mib MiB"
    echo "  Spin        $seconds s, $cpu s of CPU, $mib MiB"
    awk "BEGIN { printf \"  ratio       %.2f, %.2f, %.2f\n\", $our_seconds / $seconds, $our_cpu / $cpu, $our_mib / $mib }"
}

spin -V
compare 8 none 900000 22
compare 7 credit-starvation 4000000 24

check
echo "default check: $states states, exit status $status, $seconds s, $cpu s of CPU, $mib MiB"
check srp-credits --credits 9
echo "srp-credits, 9 credits: $states states, exit status $status, $seconds s, $cpu s of CPU, $mib MiB"
