#!/bin/sh
# Records tgt.pcap.gz and istgt.pcap.gz: libiscsi against each target, on loopback.
# It needs dumpcap with the right to capture, and QEMU's iSCSI driver.
#
# The iSER and SRP files beside it come from the lab's cable, with Linux 6.1.195 at both ends. Those named siw are of soft-iWARP.
set -eu
here=$(dirname "$(realpath "$0")")
port=${PORT:-32611}

for kind in tgt istgt; do
    folder=$(mktemp -d)
    "$here/../../../scripts/target.sh" $kind "$folder" "$port" >/dev/null 2>&1 &
    target=$!
    dumpcap -q -P -i lo -f "tcp port $port" -a duration:60 -w "$folder/capture" 2>/dev/null &
    recorder=$!
    trap 'kill -9 $target $recorder 2>/dev/null; rm -r "$folder"' EXIT
    sleep 5
    url=$(cat "$folder/url")
    name=${url#iscsi://*/}

    # istgt miscounts the immediate request of iscsi-ls, which then waits for ever.
    [ $kind = istgt ] || iscsi-ls "iscsi://127.0.0.1:$port"
    timeout 20 qemu-io --image-opts -c 'write -P 1 0 80k' -c 'aio_write -P 2 1M 4k' -c 'aio_read 0 20k' \
        -c 'aio_read 2M 512' -c aio_flush \
        "driver=iscsi,transport=tcp,portal=127.0.0.1:$port,target=${name%/*},lun=${url##*/},header-digest=crc32c"
    timeout 20 iscsi-inq "iscsi://tester%sixteen-byte-key@127.0.0.1:$port/${name%/*}-chap/${url##*/}"

    sleep 1
    kill $recorder
    wait $recorder || true
    kill -9 $target
    gzip -9n <"$folder/capture" >"$here/$kind.pcap.gz"
    rm -r "$folder"
    trap - EXIT
    port=$((port + 1))
done
