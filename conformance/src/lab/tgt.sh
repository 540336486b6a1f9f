# shellcheck shell=dash disable=SC2154
# Starts tgt's iSER driver in the target guest. The caller assigns the settings.
mkdir -p /var/run/tgtd
truncate -s 32M /tgt.img
tgtd --iscsi portal=127.0.0.1:3262 --iser "port=$tgt_port" pool_sz_mb=128 </dev/null >/dev/null 2>&1

admin() {
    tgtadm --lld iser --tid 1 "$@"
}

tries=0
until admin --mode target --op new --targetname "$target"; do
    [ $((tries += 1)) -lt 300 ] || exit 1
    sleep 0.1
done
admin --mode logicalunit --op new --lun "$tgt_lun" --backing-store /tgt.img
admin --mode target --op update --name InitialR2T --value No
# Over iSER, tgt admits an initiator only if both its address and its name are listed.
admin --mode target --op bind --initiator-address "$initiator_address"
for suffix in "" -1 -2 -3; do
    admin --mode target --op bind --initiator-name "$initiator$suffix"
done
