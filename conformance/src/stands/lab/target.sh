# shellcheck shell=dash disable=SC2154
# Sets up the disk and Linux's iSCSI targets in the target guest. The caller assigns the settings.
mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/target || exit

disk=$PWD/core/rd_mcp_0/disk
mkdir -p "$disk"
echo rd_pages=8192 >"$disk/control"
echo 1 >"$disk/enable"

# Offers all that the target can do, and leaves it to the initiator to ask for less.
add_iscsi_target() {
    local group="iscsi/$1/tpgt_1" setting
    mkdir -p "$group/lun/lun_$lun" "$group/np/$portal"
    ln -s "$disk" "$group/lun/lun_$lun/disk"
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
