#!/bin/sh
# Drives QEMU's iSCSI driver: fabricheck serve --exec examples/initiators/qemu.sh
# On Debian it needs qemu-utils and qemu-block-extra. QEMU does no discovery.
set -eu
url=$1

case $FABRICHECK_WORK in
write)
    set -- -c 'write -P 1 0 512' -c 'write -P 2 4k 12k' -c 'write -P 3 1M 400k' \
        -c 'read -P 2 4k 12k' -c 'read -P 3 1M 400k'
    ;;
*)
    set -- -c 'read 0 64k' -c 'aio_read 1M 4k' -c 'aio_read 2M 4k' -c 'aio_read 3M 4k' \
        -c aio_flush -c 'read 4M 400k'
    ;;
esac
exec qemu-io --format raw "$@" "$url"
