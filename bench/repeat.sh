#!/bin/bash
# The default suite, RUNS times in a row against each of PEERS, every second time on busy cores: which verdicts differ.
# The reports are kept in REPORTS, if that names a folder.
set -euo pipefail
: "${FABRICHECK:?set it to the release binary}"
work=$(mktemp -d)
loads=()
trap '((${#loads[@]} == 0)) || kill "${loads[@]}"; rm -rf "$work"' EXIT
# shellcheck source=scripts/peers.sh
. "$(dirname "$0")/../scripts/peers.sh"
reports=${REPORTS:-$work}

verdicts() {
    awk -F '"' '/^  "/ { member = $2 } member == "cases" && /^      "id"/ { id = $4 }
        member == "cases" && /^      "verdict"/ { print id, $4 }' "$@"
}

for peer in ${PEERS:-tgt}; do
    files=()
    for run in $(seq "${RUNS:-10}"); do
        for _ in $(seq $((run % 2 == 0 ? $(nproc) : 0))); do
            timeout 3600 sha256sum /dev/zero &
            loads+=($!)
        done
        files+=("$reports/$peer-$run.json")
        report_on "$peer" >"${files[-1]}"
        ((${#loads[@]} == 0)) || kill "${loads[@]}"
        loads=()
    done
    verdicts "${files[@]}" | sort -u | cut -d ' ' -f 1 | uniq -d >"$work/differing"
    echo "$peer: in ${#files[@]} runs, $(wc -l <"$work/differing") of $(verdicts "${files[0]}" | wc -l) verdicts differ"
    sed 's/^/    /' "$work/differing"
done
