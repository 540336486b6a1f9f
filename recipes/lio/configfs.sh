# shellcheck shell=dash disable=SC2154,SC2086
# Makes LIO's configuration fit the notes of lio.sh, in the order that targetcli keeps. What fits already is left
# alone, and is looked at with builtins only, since each program that an emulated guest starts costs time.
root=/sys/kernel/config/target
stores=$root/core/iblock_0
first_names="$initiator $kernel_initiator"
usual_depth=64
# A guest has one RDMA device at most.
for adapter in /sys/class/infiniband/*; do :; done

bring_up() {
    add_store "$lun" "$disk"
    add_store "$second_lun" "$second_disk"
    [ ! -d /sys/module/iscsi_target_mod ] || add_chap_target
    arrange_all
}

arrange_all() {
    [ ! -d /sys/module/iscsi_target_mod ] || arrange_iscsi
    [ ! -d /sys/module/ib_srpt ] || [ ! -d "$adapter" ] || arrange_srp
}

remove_all() {
    if [ -d $root/iscsi ]; then
        for group in "$root/iscsi/$chap_target/tpgt_1" "$root/iscsi/$target/tpgt_1"; do remove_group; done
        rmdir "$root/iscsi/$target" "$root/iscsi/$chap_target" $root/iscsi
    fi
    remove_srp
    rmdir "$stores/lun_$lun" "$stores/lun_$second_lun" $stores
}

# The serial number gives a LUN its WWID, which is the same on each path and after each load.
add_store() {
    local store="$stores/lun_$1"
    mkdir -p "$store"
    echo "udev_path=$2" >"$store/control"
    echo 1 >"$store/enable"
    echo "fab1c4ec000$1" >"$store/wwn/vpd_unit_serial"
}

use_iscsi() {
    group=$root/iscsi/$target/tpgt_1 depth=$usual_depth
    [ ! -s $notes/depth ] || read -r depth <$notes/depth
}

arrange_iscsi() {
    local name address
    # The CHAP target shares the first portal, which goes only with its last user.
    group=$root/iscsi/$chap_target/tpgt_1
    arrange_portal "$portal"
    use_iscsi
    if ! is_on group; then
        [ -d "${group%/*}" ] || mkdir "${group%/*}"
        remove_group
        return
    fi
    [ -d "$group" ] || add_iscsi_group attrib/authentication=0
    echo $depth >"$group/attrib/default_cmdsn_depth"
    # A name with no ACL gets one made up for it, unless that would let in the one that is barred.
    is_on acl || echo 0 >"$group/attrib/generate_node_acls"
    add_luns
    for name in $first_names; do arrange_acl "$name" acl; done
    for name in "$initiator-1" "$initiator-2" "$initiator-3"; do arrange_acl "$name"; done
    # LIO takes the recovery level from the ACL. One name gets level 2, and the others keep the usual 0.
    echo 2 >"$group/acls/$initiator-3/attrib/default_erl"
    ! is_on acl || echo 1 >"$group/attrib/generate_node_acls"
    remove_luns
    for name in $first_names; do ! is_on acl || set_depth "$name" $depth; done
    for address in "$portal" "$second_portal"; do arrange_portal "$address"; done
    arrange_logins
}

add_chap_target() {
    group=$root/iscsi/$chap_target/tpgt_1
    add_iscsi_group attrib/authentication=1 attrib/generate_node_acls=1 \
        "auth/userid=$chap_user" "auth/password=$chap_secret" \
        "auth/userid_mutual=$target_chap_user" "auth/password_mutual=$target_chap_secret"
    add_lun "$lun"
    echo 1 >"$group/enable"
}

# Offers all that the target can do, and leaves it to the initiator to ask for less.
add_iscsi_group() {
    local setting
    mkdir -p "$group"
    for setting in attrib/cache_dynamic_acls=1 attrib/demo_mode_write_protect=0 \
        param/ErrorRecoveryLevel=2 param/MaxConnections=8 param/InitialR2T=No param/DefaultTime2Wait=0 "$@"; do
        printf %s "${setting#*=}" >"$group/${setting%%=*}"
    done
}

arrange_portal() {
    local folder="$group/np/$1" has_iser
    if is_on "portal-${1%:*}"; then
        # Soft-iWARP takes its port from TCP, so LIO's own listener is put out of the way, in an empty network.
        [ -d "$folder" ] || [ ! -d /sys/module/siw ] || unshare -n mkdir "$folder"
        [ -d "$folder" ] || mkdir "$folder"
        [ -d /sys/module/ib_isert ] && [ -d "$adapter" ] || return 0
        read -r has_iser <"$folder/iser"
        [ "$has_iser" = 1 ] || echo 1 >"$folder/iser"
    elif [ -d "$folder" ]; then
        rmdir "$folder"
    fi
}

# The same depth again changes nothing.
set_depth() {
    echo "$2" >"$group/acls/$1/cmdsn_depth"
}

use_srp() {
    local gid
    read -r gid <"$adapter"/ports/1/gids/0
    group=$root/srpt/${gid#*:*:*:*:}/tpgt_1
}

# Over RDMA CM, ib_srpt has one listener, and looks for an ACL that bears the address which the initiator has called.
# So each portal has an ACL for the first initiator, and one for the others.
arrange_srp() {
    local address listener=0
    use_srp
    if ! is_on group; then
        remove_group
        return
    fi
    # A closed channel keeps its send queue for some seconds, and quick logins would fill a guest with the usual size.
    [ -d "$group" ] || { mkdir -p "$group" && echo 512 >"$group/attrib/srp_sq_size"; }
    add_luns
    set -- $others_addresses
    for address in "$target_address" "$second_address"; do
        arrange_acl "$address" acl "portal-$address"
        arrange_acl "$1" "portal-$address"
        ! is_on "portal-$address" || listener=$srp_port
        shift
    done
    remove_luns
    echo "$listener" >$root/srpt/discovery_auth/rdma_cm_port
    arrange_logins
}

remove_srp() {
    [ -d $root/srpt ] || return 0
    for group in "$root"/srpt/*:*; do
        [ -d "$group" ] || continue
        group=$group/tpgt_1
        remove_group
        rmdir "${group%/*}"
    done
    rmdir $root/srpt
}

arrange_logins() {
    if is_on logins; then echo 1; else echo 0; fi >"$group/enable"
}

remove_group() {
    local folder
    [ -d "$group" ] || return 0
    echo 0 >"$group/enable"
    remove_links "$group"/acls/*/lun_* "$group"/lun/lun_*
    set --
    for folder in "$group"/acls/* "$group"/np/*; do [ ! -d "$folder" ] || set -- "$@" "$folder"; done
    rmdir "$@" "$group"
}

add_luns() {
    local number
    for number in "$lun" "$second_lun"; do ! is_on "lun-$number" || add_lun "$number"; done
}

add_lun() {
    link_to "$stores/lun_$1" "$group/lun/lun_$1"
}

remove_luns() {
    local number
    for number in "$lun" "$second_lun"; do
        is_on "lun-$number" || remove_links "$group"/acls/*/"lun_$number" "$group/lun/lun_$number"
    done
}

# Keeps the ACL named $1, with all LUNs, if all the parts that follow are on.
arrange_acl() {
    local acl="$group/acls/$1" part unit
    shift
    for part; do
        is_on "$part" && continue
        [ -d "$acl" ] || return 0
        remove_links "$acl"/lun_*
        rmdir "$acl"
        return
    done
    for unit in "$group"/lun/lun_*; do [ ! -d "$unit" ] || link_to "$unit" "$acl/${unit##*/}"; done
    [ -d "$acl" ] || mkdir "$acl"
}

# Makes the folder $2, with a link to $1 in it.
link_to() {
    [ ! -d "$2" ] || return 0
    mkdir -p "$2"
    ln -s "$1" "$2/disk"
}

# Removes those of the folders that exist, with their links.
remove_links() {
    local folder folders='' links=''
    for folder; do [ ! -d "$folder" ] || folders="$folders $folder" links="$links $folder/disk"; done
    [ -n "$folders" ] || return 0
    rm $links
    rmdir $folders
}
