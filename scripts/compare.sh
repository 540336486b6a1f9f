#!/bin/bash
# Runs the suites against real peers, and writes docs/comparison.md.
#
# usage: compare.sh FOLDER
#
# Each column's report is kept as FOLDER/GROUP/COLUMN.json. One that is there is not run again.
# FABRICHECK must be built with the feature `rdma`.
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
    { "$FABRICHECK" report --markdown "${columns[@]}" || [[ $? != 2 ]]; } | sed -E 's/^#/##/; /^\| (url|shard) /d'
}

column targets "tgt $(tgtd -V)" with_target tgt 23300 suite
column targets "istgt $(istgt -V | awk 'NR == 1 { print $NF }')" istgt_shards
column targets Linux json run lab:tcp
column initiators "libiscsi $(version libiscsi7)" json serve --jobs 4 --exec examples/initiators/libiscsi.sh
column initiators "QEMU $(version qemu-utils)" json serve --jobs 4 --exec examples/initiators/qemu.sh
column initiators Linux json serve --lab
for series in 6.1 6.12; do
    kernel=linux-image-amd64
    [[ $series == 6.1 ]] || kernel=linux-image-$series-amd64
    column iser "Linux $series" json run lab:iser --kernel "$kernel" --patience 20
    column srp "Linux $series" json run lab:srp --kernel "$kernel"
done
column iser tgt json run lab:tgt-iser --patience 20

{
    cat <<'END'
# Real peers side by side

`scripts/compare.sh` writes this page from the default suites. One fault can fail many cases:
[the findings](findings.md) say what the failures come down to. Linux runs in [the lab](lab.md), and iSER and SRP over soft-RoCE.
END
    table targets 'iSCSI targets'
    table initiators 'iSCSI initiators'
    table iser 'iSER targets'
    table srp 'SRP targets'
} >"$work/page"
mv "$work/page" docs/comparison.md
