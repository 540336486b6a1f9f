# shellcheck shell=dash disable=SC2154
# Sets up Linux's targets in the target guest. $1 is its address; the caller assigns the other settings.
mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/target || exit

disk=$PWD/core/rd_mcp_0/disk
mkdir -p "$disk"
echo rd_pages=8192 >"$disk/control"
echo 1 >"$disk/enable"

add_lun() {
    mkdir -p "$1/lun/lun_$lun"
    ln -s "$disk" "$1/lun/lun_$lun/disk"
}

# Offers all that the target can do, and leaves it to the initiator to ask for less.
add_iscsi_target() {
    local group="iscsi/$1/tpgt_1" setting
    add_lun "$group"
    mkdir "$group/np/$portal"
    [ ! -d /sys/class/infiniband/rxe0 ] || [ ! -d /sys/module/ib_isert ] || echo 1 >"$group/np/$portal/iser"
    shift
    for setting in attrib/generate_node_acls=1 attrib/cache_dynamic_acls=1 attrib/demo_mode_write_protect=0 \
        param/ErrorRecoveryLevel=2 param/MaxConnections=8 param/InitialR2T=No param/DefaultTime2Wait=0 \
        "$@" enable=1; do
        printf %s "${setting#*=}" >"$group/${setting%%=*}"
    done
}

if [ -d /sys/module/iscsi_target_mod ]; then
    add_iscsi_target "$target" attrib/authentication=0
    add_iscsi_target "$chap_target" attrib/authentication=1 "auth/userid=$user" "auth/password=$secret" \
        "auth/userid_mutual=$own_user" "auth/password_mutual=$own_secret"
fi

if [ -d /sys/class/infiniband/rxe0 ] && [ -d /sys/module/ib_srpt ]; then
    mkdir srpt
    echo "$srp_port" >srpt/discovery_auth/rdma_cm_port
    group=srpt/$(cut -d: -f5- /sys/class/infiniband/rxe0/ports/1/gids/0)/tpgt_1
    add_lun "$group"
    # Over RDMA CM, ib_srpt looks for an ACL that bears its own address.
    mkdir -p "$group/acls/$1/lun_$lun"
    ln -s "$PWD/$group/lun/lun_$lun" "$group/acls/$1/lun_$lun/disk"
    echo 1 >"$group/enable"
fi
