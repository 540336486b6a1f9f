# shellcheck shell=dash disable=SC2154
# Offers the disk over iSER and SRP, in place of whatever a removed device left. The caller assigns the settings.
cd /sys/kernel/config/target || exit

if [ -d /sys/class/infiniband/rxe0 ] && [ -d /sys/module/ib_isert ]; then
    for state in 0 1; do
        for switch in iscsi/*/tpgt_1/np/*/iser; do echo $state >"$switch"; done
    done
fi

if [ -d /sys/class/infiniband/rxe0 ] && [ -d /sys/module/ib_srpt ]; then
    port=srpt/$(cut -d: -f5- /sys/class/infiniband/rxe0/ports/1/gids/0)
    # Over RDMA CM, ib_srpt looks for an ACL that bears its own address.
    unit=$port/tpgt_1/lun/lun_$lun mapping=$port/tpgt_1/acls/${portal%:*}/lun_$lun
    if [ -d "$port" ]; then
        rm "$mapping/disk" "$unit/disk"
        rmdir "$mapping" "${mapping%/*}" "$unit" "$port/tpgt_1" "$port"
    fi
    mkdir -p "$unit" "$mapping"
    ln -s "$PWD/core/rd_mcp_0/disk" "$unit/disk"
    ln -s "$PWD/$unit" "$mapping/disk"
    echo "$srp_port" >srpt/discovery_auth/rdma_cm_port
    echo 1 >"$port/tpgt_1/enable"
fi
