#!/bin/sh
# Drives libiscsi's tools: fabricheck serve --exec examples/initiators/libiscsi.sh
set -eu
url=$1

# iscsi-test-cu is the only one of them that writes.
test_cu() {
    exec iscsi-test-cu --silent --dataloss --fail --test="$1" "$url"
}

case $FABRICHECK_WORK in
discover) exec iscsi-ls "$url" ;;
write) test_cu SCSI.Write10.Simple ;;
*) test_cu SCSI.Read10.Async ;;
esac
