#!/bin/bash
# `audit` beside tshark, on captures of QEMU's iSCSI driver against tgt. It needs the right to capture on loopback.
set -euo pipefail
: "${FABRICHECK:?set it to the release binary}"
root=$(realpath "$(dirname "$0")/..")
FABRICHECK=$(realpath "$FABRICHECK")
port=${PORT:-32631}
megabytes=520
work=$(mktemp -d)
cd "$work"

"$root/scripts/target.sh" tgt . "$port" >/dev/null 2>&1 &
target=$!
disown
trap 'kill -9 $target; rm -rf "$work"' EXIT

wait_for() {
    for _ in {1..600}; do
        [[ -s $1 ]] && return
        sleep 0.1
    done
    echo "$1 did not appear" >&2
    exit 1
}

# Records sessions that write and read blocks of $1 KiB, 16 at a time, until the file is large enough.
record() {
    rm -f capture
    dumpcap -q -i lo -B 256 -f "tcp port $port" -a "filesize:${megabytes}000" -a duration:600 -w capture 2>dumpcap.log &
    local recorder=$! direction
    wait_for capture
    while kill -0 $recorder 2>/dev/null; do
        for direction in -w -q; do
            timeout 120 qemu-img bench $direction -f raw -d 16 -s "$1k" -c $((30000 / $1)) "$(cat url)" >/dev/null
        done
    done
    wait $recorder
    head -c $((megabytes * 100000)) capture >tenth
}

# Runs a command three times, and sets `seconds`, `cpu` and `mib` from the quickest.
measure() {
    local user system kib
    for _ in 1 2 3; do
        # Findings and gaps give audit an exit status of their own.
        /usr/bin/time -q -f '%e %U %S %M' -o usage "$@" >out 2>/dev/null || true
        cat usage
    done | sort -n >usages
    read -r seconds user system kib <usages
    cpu=$(awk "BEGIN { print $user + $system }")
    mib=$(awk "BEGIN { printf \"%.1f\", $kib / 1024 }")
}

compare() {
    record "$1"
    measure "$FABRICHECK" audit tenth
    local tenth_mib=$mib
    measure "$FABRICHECK" audit capture
    local our_seconds=$seconds our_cpu=$cpu our_mib=$mib verdicts pdus
    verdicts=$(tail -n 1 out)
    pdus=$("$FABRICHECK" audit --decode capture | grep -c '^ *[0-9]* *[0-9.]* #.* itt=' || true)

    measure dd if=capture of=/dev/null bs=128k
    local reading=$seconds

    measure tshark -r capture -o "iscsi.target_ports:$port" -Y iscsi -T fields -e iscsi.opcode
    echo "blocks of $1 KiB: $(($(stat -c %s capture) / 1000000)) MB; $verdicts"
    echo "  fabricheck  $our_seconds s, $our_cpu s of CPU, $our_mib MiB ($tenth_mib MiB at a tenth of the size), $pdus PDUs"
    echo "  tshark      $seconds s, $cpu s of CPU, $mib MiB, $(tr , '\n' <out | grep -c 0x) PDUs"
    echo "  dd          $reading s, only to read the file"
    awk "BEGIN { printf \"  ratio       %.0f times as fast, %.0f times less CPU\n\", $seconds / $our_seconds, $cpu / $our_cpu }"
}

wait_for url
tshark --version 2>/dev/null | sed -n 1p
compare 4
compare 64
