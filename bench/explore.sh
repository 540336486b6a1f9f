#!/bin/bash
# Exploration against tgt: our CPU time beside tgtd's, and our memory in a run ten times as long.
set -euo pipefail
: "${FABRICHECK:?set it to the release binary}"
work=$(mktemp -d)
"$(dirname "$0")/../scripts/target.sh" tgt "$work" "${PORT:-23271}" >"$work/log" 2>&1 &
tgtd=$!
disown
trap 'kill -9 "$tgtd"; rm -rf "$work"' EXIT
for _ in {1..600}; do [[ -e $work/url ]] || sleep 0.1; done
url=$(<"$work/url")

tgtd_ticks() { awk '{ print $14 + $15 }' "/proc/$tgtd/stat"; }
member() { awk -F '[:,]' -v name="\"$1\"" '$1 ~ name && $2 ~ /^ [0-9]/ { value = $2 + 0 } END { print value }' "$work/out"; }

for time in "${SHORT:-10}" $((10 * ${SHORT:-10})); do
    before=$(tgtd_ticks)
    # tgt breaks rules, so the status is 1.
    /usr/bin/time -q -o "$work/usage" -f '%U %S %M' "$FABRICHECK" explore "$url" --json --seed 1 \
        --time "$time" --timeout 1 --patience 1 --allow-writes --allow-disruptive >"$work/out" 2>/dev/null || [[ $? == 1 ]]
    read -r user system kib <"$work/usage"
    awk -v time="$time" -v steps="$(member steps)" -v ours="$(awk "BEGIN { print $user + $system }")" \
        -v ticks=$(($(tgtd_ticks) - before)) -v hertz="$(getconf CLK_TCK)" -v kib="$kib" 'BEGIN {
        printf "explore --time %d: %d steps, CPU %.2f s beside tgtd'\''s %.2f s (ratio %.2f), peak memory %.1f MiB\n",
            time, steps, ours, ticks / hertz, ours * hertz / ticks, kib / 1024 }'
done
