#!/bin/bash
# Runs the suites against real peers, and writes docs/comparison.md or docs/comparison-rdma.md.
#
# usage: compare.sh FOLDER [tcp|rdma]...
#
# Each column's report is kept as FOLDER/GROUP/COLUMN.json. One that is there is not run again.
# For rdma, FABRICHECK must be built with that feature.
set -euo pipefail
: "${FABRICHECK:?set it to the binary}"
reports=$(realpath "${1:?name a folder for the reports}")
FABRICHECK=$(realpath "$FABRICHECK")
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# shellcheck source=scripts/peers.sh
. scripts/peers.sh

# column GROUP LABEL COMMAND...: the command prints a report.
column() {
    local file=$reports/$1/$2.json
    mkdir -p "$reports/$1"
    [[ -f $file ]] || { echo "$1: $2" >&2 && "${@:3}" >"$work/column" && mv "$work/column" "$file"; }
}

version() {
    dpkg-query -W -f '${source:Upstream-Version}' "$1"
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

# heading TITLE
heading() {
    cat <<END
# $1

\`scripts/compare.sh\` writes this page from the default suites. One fault can fail many cases:
[the findings](findings.md) say what the failures come down to. Linux runs in [the lab](lab.md), and iSER and SRP over soft-RoCE.
END
}

tcp() {
    column targets "tgt $(tgtd -V)" report_on tgt
    column targets "istgt $(istgt -V | awk 'NR == 1 { print $NF }')" report_on istgt
    column targets Linux report_on linux
    column initiators "libiscsi $(version libiscsi7)" report_on libiscsi
    column initiators "QEMU $(version qemu-utils)" report_on qemu
    column initiators Linux report_on open-iscsi
    {
        heading 'Real peers side by side, over TCP'
        table targets 'iSCSI targets'
        table initiators 'iSCSI initiators'
    } >"$work/page"
    mv "$work/page" docs/comparison.md
}

rdma() {
    local series kernel
    for series in 6.1 6.12; do
        kernel=linux-image-amd64
        [[ $series == 6.1 ]] || kernel=linux-image-$series-amd64
        column iser "Linux $series" json run lab:iser --kernel "$kernel" --patience 20
        column srp "Linux $series" json run lab:srp --kernel "$kernel"
    done
    column iser tgt json run lab:tgt-iser --patience 20
    {
        heading 'Real peers side by side, over RDMA'
        table iser 'iSER targets'
        table srp 'SRP targets'
    } >"$work/page"
    mv "$work/page" docs/comparison-rdma.md
}

shift
(($# > 0)) || set -- tcp rdma
for page; do
    case $page in
    tcp) tcp ;;
    rdma) rdma ;;
    *) echo "compare.sh: $page is neither tcp nor rdma" >&2 && exit 2 ;;
    esac
done
