#!/bin/bash
# Runs the suites against real peers, and writes docs/comparison.md.
#
# usage: compare.sh FOLDER
#
# Each column's report is kept as FOLDER/GROUP/COLUMN.json. One that is there is not run again.
set -euo pipefail
: "${FABRICHECK:?set it to the binary}"
reports=$(realpath "${1:?name a folder for the reports}")
FABRICHECK=$(realpath "$FABRICHECK")
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# shellcheck source=scripts/targets.sh
. scripts/targets.sh

# column GROUP LABEL COMMAND...: the command prints a report.
column() {
    local file=$reports/$1/$2.json
    mkdir -p "$reports/$1"
    [[ -f $file ]] || { echo "$1: $2" >&2 && "${@:3}" >"$work/column" && mv "$work/column" "$file"; }
}

json() {
    "$FABRICHECK" "$@" --json 2>/dev/null || [[ $? != 2 ]]
}

version() {
    dpkg-query -W -f '${source:Upstream-Version}' "$1"
}

# istgt takes a second for each connection, so its cases are spread over many processes.
istgt_shards() {
    local shard
    for shard in {1..16}; do
        with_target istgt $((23300 + shard)) suite --shard "$shard/16" >"$work/istgt-$shard.json" &
    done
    wait
    json report "$work"/istgt-*.json
}

# table GROUP TITLE
table() {
    local file label columns=()
    for file in "$reports/$1"/*.json; do
        label=${file##*/}
        columns+=("${label%.json}=$file")
    done
    printf '\n## %s\n\n' "$2"
    { "$FABRICHECK" report --markdown "${columns[@]}" || [[ $? != 2 ]]; } | sed 's/^#/##/'
}

column targets "tgt $(tgtd -V)" with_target tgt 23300 suite
column targets "istgt $(istgt -V | awk 'NR == 1 { print $NF }')" istgt_shards
column targets Linux json run lab:tcp

{
    cat <<'END'
# Real peers side by side

`scripts/compare.sh` writes this page from the default suites. [Testing a target](targets.md#what-real-targets-get-wrong)
says what the targets' failures come down to. One fault can fail many cases.
END
    table targets 'iSCSI targets'
} >"$work/page"
mv "$work/page" docs/comparison.md
