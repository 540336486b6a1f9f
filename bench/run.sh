#!/bin/bash
# The default suite beside the iSCSI family of iscsi-test-cu, each against a fresh tgt.
set -euo pipefail
: "${FABRICHECK:?set it to the release binary}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# shellcheck source=scripts/peers.sh
. "$(dirname "$0")/../scripts/peers.sh"
port=${PORT:-23260}

# Runs a command with its output in `out`, and sets `seconds`.
measure() {
    local start=$EPOCHREALTIME
    "$@" >"$work/out"
    seconds=$(awk "BEGIN { printf \"%.2f\", $EPOCHREALTIME - $start }")
}

test_cu() {
    timeout 900 iscsi-test-cu --dataloss --normal --test iSCSI "$url" 2>&1 || true
}

with_target tgt "$port" measure suite
ours=$(awk '/"summary"/, /}/ { if (/"(passed|failed|warned)"/) sum += $2 } END { print sum }' "$work/out")
our_seconds=$seconds
with_target tgt $((port + 1)) measure test_cu
theirs=$(awk '$1 == "tests" { print $3 }' "$work/out")
echo "fabricheck     $ours cases judged (skips left out) in $our_seconds s"
echo "iscsi-test-cu  $theirs tests (skips counted) in $seconds s"
awk "BEGIN { printf \"cases a second: %.1f against %.2f, ratio %.1f\n\", $ours / $our_seconds, $theirs / $seconds, $ours / $our_seconds / ($theirs / $seconds) }"
