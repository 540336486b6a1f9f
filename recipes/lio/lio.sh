# shellcheck shell=dash disable=SC2154
# Linux's target, with one RAM disk of 32 MiB. docs/recipes.md lists the variables.
root=/sys/kernel/config/target
disk=$root/core/rd_mcp_0/disk

do_setup() {
    mount -t configfs none /sys/kernel/config
    mkdir -p "$disk"
    echo rd_pages=8192 >"$disk/control"
    echo 1 >"$disk/enable"

    if [ -d /sys/module/iscsi_target_mod ]; then
        add_iscsi_target "$target" attrib/authentication=0
        add_iscsi_target "$chap_target" attrib/authentication=1 \
            "auth/userid=$chap_user" "auth/password=$chap_secret" \
            "auth/userid_mutual=$target_chap_user" "auth/password_mutual=$target_chap_secret"
    fi
    do_new_device
}

# Offers the disk over iSER and SRP, in place of whatever a removed device left.
do_new_device() {
    [ -d /sys/class/infiniband/rxe0 ] || return 0
    [ ! -d /sys/module/ib_isert ] || offer_iser
    [ ! -d /sys/module/ib_srpt ] || offer_srp
}

do_queue_depth() {
    echo "$1" >"$root/iscsi/$target/tpgt_1/attrib/default_cmdsn_depth"
}

# Offers all that the target can do, and leaves it to the initiator to ask for less.
add_iscsi_target() {
    local group="$root/iscsi/$1/tpgt_1" setting
    mkdir -p "$group/lun/lun_$lun" "$group/np/$portal"
    ln -s "$disk" "$group/lun/lun_$lun/disk"
    shift
    for setting in attrib/generate_node_acls=1 attrib/cache_dynamic_acls=1 attrib/demo_mode_write_protect=0 \
        param/ErrorRecoveryLevel=2 param/MaxConnections=8 param/InitialR2T=No param/DefaultTime2Wait=0 \
        "$@" enable=1; do
        printf %s "${setting#*=}" >"$group/${setting%%=*}"
    done
}

offer_iser() {
    for state in 0 1; do
        for switch in "$root"/iscsi/*/tpgt_1/np/*/iser; do echo $state >"$switch"; done
    done
}

offer_srp() {
    port=$root/srpt/$(cut -d: -f5- /sys/class/infiniband/rxe0/ports/1/gids/0)
    # Over RDMA CM, ib_srpt looks for an ACL that bears its own address.
    unit=$port/tpgt_1/lun/lun_$lun mapping=$port/tpgt_1/acls/$target_address/lun_$lun
    if [ -d "$port" ]; then
        rm "$mapping/disk" "$unit/disk"
        rmdir "$mapping" "${mapping%/*}" "$unit" "$port/tpgt_1" "$port"
    fi
    mkdir -p "$unit" "$mapping"
    ln -s "$disk" "$unit/disk"
    ln -s "$unit" "$mapping/disk"
    echo "$srp_port" >"$root/srpt/discovery_auth/rdma_cm_port"
    echo 1 >"$port/tpgt_1/enable"
}
