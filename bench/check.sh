#!/bin/bash
# The model checker beside Spin's verifier and stateright's search, on the SRP credit model and its Promela twin.
set -euo pipefail
: "${FABRICHECK:?set it to the release binary}"
cd "$(dirname "$0")/.."
twin=$PWD/bench/credits.pml
FABRICHECK=$(realpath "$FABRICHECK")
cargo build --quiet --locked --release -p fabricheck-model --example search
search=$(dirname "$FABRICHECK")/examples/search
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Runs a command `tries` times with its output in `out`, and sets `seconds` and `mib` from the quickest.
measure() {
    local kib
    for _ in $(seq "${tries:?}"); do
        /usr/bin/time -q -o usage -f '%e %M' "$@" >out 2>/dev/null
        cat usage
    done | sort -n >usages
    read -r seconds kib <usages
    mib=$((kib / 1024))
}

# row NAME COMMAND...: measures it, and gives its time and memory as parts of pan's.
row() {
    measure "${@:2}"
    read -r states is_broken <out
    awk "BEGIN { printf \"  %-28s %9d states %7.2f s %5d MiB %6.2f %5.2f\n\", \"$1\", $states, $seconds, $mib, $seconds / $pan_seconds, $mib / $pan_mib }"
}

expect_the_same() {
    ((states == pan_states && is_broken == 0)) || { echo "the twins disagree: Spin has $pan_states states" >&2 && exit 1; }
}

# Spin's stack and hash table are sized to the model, as an expert would. Its partial-order reduction is on.
compare() {
    local model=(srp-credits "credits=$1") one_thread
    spin "-DLIMIT=$1" -a "$twin"
    gcc -O2 -w -DSAFETY -o pan pan.c
    measure ./pan -n "-m$2" "-w$3"
    if grep -q 'depth too small' out || ! grep -q 'errors: 0' out; then cat out >&2 && exit 1; fi
    pan_states=$(awk '/states, stored/ { printf "%d", $1 }' out) pan_seconds=$seconds pan_mib=$mib
    echo "$1 credits; pan: $pan_states states, $seconds s, $mib MiB"

    RAYON_NUM_THREADS=1 row 'no symmetry, one thread' "$search" unreduced "${model[@]}"
    expect_the_same
    one_thread=$seconds
    RAYON_NUM_THREADS=2 row 'no symmetry, two threads' "$search" unreduced "${model[@]}"
    expect_the_same
    awk "BEGIN { printf \"  two threads are %.2f times as fast as one\n\", $one_thread / $seconds }"
    RAYON_NUM_THREADS=2 row 'stateright, two threads' "$search" stateright "${model[@]}"
    expect_the_same
    RAYON_NUM_THREADS=2 row 'as check runs, two threads' "$search" ours "${model[@]}"
}

spin -V
tries=3 compare 8 900000 22
tries=1 compare 9 9000000 25

for jobs in 1 2; do
    tries=3 measure "$FABRICHECK" check --jobs $jobs
    echo "plain check with --jobs $jobs: $seconds s, $mib MiB"
done
