# shellcheck shell=dash
# Runs in a restored initiator guest, whose address is $1. A host that reboots draws new CM ids, but this
# one would repeat those of its earlier life. Refused connects to itself use them up.
for port in /sys/class/infiniband_srp/*/add_target; do
    for _ in $(seq 12); do
        echo "id_ext=1,ioc_guid=1,ch_count=1,src=$1,dest=$1:1" >"$port" || true
    done
done 2>/dev/null
