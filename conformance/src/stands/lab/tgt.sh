# shellcheck shell=dash disable=SC2154
# Starts tgt's iSER driver in the target guest. The caller assigns the settings.
# Linux's target gives up the RDMA port first.
for switch in /sys/kernel/config/target/iscsi/*/tpgt_1/np/*/iser; do echo 0 >"$switch"; done
mkdir -p /var/run/tgtd
truncate -s 32M /tgt.img
tgtd --foreground --iscsi portal=127.0.0.1:3262 --iser pool_sz_mb=128 </dev/null >/tgtd.log 2>&1 &

admin() {
    tgtadm --lld iser --tid 1 "$@"
}

tries=0
until admin --mode target --op new --targetname "$target" 2>/dev/null; do
    if [ $((tries += 1)) -ge 300 ] || ! kill -0 $!; then
        cat /tgtd.log >&2
        exit 1
    fi
    sleep 0.1
done
admin --mode logicalunit --op new --lun "$tgt_lun" --backing-store /tgt.img
admin --mode target --op update --name InitialR2T --value No
# Over iSER, tgt admits an initiator only if both its address and its name are listed.
admin --mode target --op bind --initiator-address "$initiator_address"
for suffix in "" -1 -2 -3; do
    admin --mode target --op bind --initiator-name "$initiator$suffix"
done
