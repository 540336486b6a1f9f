# shellcheck shell=dash
# Drives one session of Linux's initiator: ACTION NOTES TRANSPORT PORTAL TARGET LUN [ARGUMENT]...
# From a login to its logout, the folder NOTES says which session and which node record are ours.
# The caller bounds the whole script, and each wait is bounded here too in case the caller is gone.
action=$1 notes=$2 transport=$3 portal=$4 target=$5 lun=$6
shift 6
address=${portal%:*} port=${portal##*:}
address=${address#[} address=${address%]}

fail() {
    echo "$1" >&2
    exit 1
}

# For what is no fault of either end. The caller knows this status.
refuse() {
    echo "$1" >&2
    exit 77
}

holds() {
    local value
    read -r value 2>/dev/null <"$1" && [ "$value" = "$2" ]
}

await() {
    local tries=0
    until "$@"; do
        [ $((tries += 1)) -lt 3000 ] || fail "gave up waiting for $*"
        sleep 0.1
    done
}

# Whether the sysfs folder $1 is a session with our target, through whatever portal.
has_target() {
    if [ "$transport" = srp ]; then
        holds "$1/ioc_guid" "0x$target"
    else
        holds "$1/targetname" "$target" || grep -sqixF -e "$target" "$1/targetname"
    fi
}

# Sets `entry` to the first session with our target that the given test accepts, and `session` to the
# folder that holds its SCSI targets.
find_entry() {
    local class=iscsi_session
    [ "$transport" != srp ] || class=scsi_host
    for entry in "/sys/class/$class"/*; do
        session=$entry/device
        has_target "$entry" && "$1" && return
    done
    return 1
}

# The kernel uses a SCSI host's number again, but not its inode.
is_ours() {
    holds "$notes/session" "$(stat -c %n:%i "$entry" 2>/dev/null)"
}

is_foreign() {
    ! is_ours && [ -e "$entry" ]
}

is_as_asked() {
    local connection
    if [ "$transport" = srp ]; then
        holds "$entry/id_ext" "0x$target"
        return
    fi
    for connection in "$session"/connection*/iscsi_connection/*; do
        holds "$entry/ifacename" default && holds "$connection/persistent_address" "$address" &&
            holds "$connection/persistent_port" "$port" && return
    done
    return 1
}

# Notes what a login has made. Fails if the clean-up has been and gone.
claim_session() {
    if find_entry is_as_asked; then stat -c %n:%i "$entry"; else echo none; fi >"$notes/session"
}

find_session() {
    find_entry is_ours
}

refuse_other_sessions() {
    if find_entry is_foreign; then
        refuse "it already has a session with $target (${entry##*/}), which fabricheck leaves alone"
    fi
}

refuse_others() {
    local records
    refuse_other_sessions
    [ "$transport" != srp ] || return 0
    # 21 means that there are none at all.
    records=$(iscsiadm -m node 2>&1) || [ $? = 21 ] || refuse "cannot list the node records: $records"
    if printf '%s\n' "$records" | while read -r _ name; do printf '%s\n' "$name"; done | grep -qixF -e "$target"; then
        refuse "it already has a node record for $target, which fabricheck leaves alone"
    fi
}

show_record() {
    iscsiadm -m node -T "$target" "$@" 2>/dev/null
}

# One that somebody has since changed or replaced is theirs.
record_is_ours() {
    [ -s "$notes/record" ] && [ "$(show_record -p "$portal")" = "$(cat "$notes/record")" ]
}

record_is_alone() {
    [ -s "$notes/record" ] && [ "$(show_record)" = "$(cat "$notes/record")" ]
}

# Removes our record and our notes.
forget() {
    local root
    # iscsiadm would also delete another's record that names the same portal in another way.
    if ! { record_is_alone && node -o delete 2>/dev/null; } && record_is_ours; then
        for root in /etc/iscsi /var/lib/iscsi; do rm -f "$root/nodes/$target/$address,$port"; done
        ! record_is_ours || fail "our node record for $target at $portal cannot be deleted alone"
    fi
    rm -rf "$notes"
}

end_session() {
    local remote
    if [ "$transport" = srp ]; then
        for remote in "$session"/port-*/srp_remote_ports/*; do echo 1 >"$remote/delete"; done
    else
        iscsiadm -m session -r "${entry##*/session}" --logout >/dev/null
    fi
}

no_session() {
    ! find_session
}

# Sets `disk` to the disk's folder, and `device` to its node.
find_disk() {
    find_session || return 1
    for disk in "$session"/target*/*:"$lun"/block/*; do
        device=/dev/${disk##*/}
        [ -b "$device" ] && return
    done
    return 1
}

disk_or_no_session() {
    find_disk || no_session
}

# Opens the disk as descriptor 3. That creates no file, and keeps the node from passing to another disk.
open_disk() {
    local numbers
    exec 3<"$device"
    numbers=$(stat -L -c '0x%t 0x%T' /proc/self/fd/3)
    # shellcheck disable=SC2086
    [ -b /proc/self/fd/3 ] && holds "$disk/dev" "$(printf %d:%d $numbers)" && return
    [ -e "$disk" ] || fail "the session has no disk"
    refuse "$device is not the session's disk"
}

# Refuses a transfer of $2 bytes at $1 that the disk rightly would.
check_fit() {
    local sectors block
    read -r sectors <"$disk/size"
    read -r block <"$disk/queue/logical_block_size"
    [ $(($1 + $2)) -le $((sectors * 512)) ] || refuse "the disk has $((sectors * 512)) bytes, and the case needs $(($1 + $2))"
    [ $(($1 % block + $2 % block)) = 0 ] || refuse "the case does not keep to the disk's blocks of $block bytes"
    [ "$action" = read ] || ! holds "$disk/ro" 1 || refuse "the disk is read-only"
}

node() {
    iscsiadm -m node -T "$target" -p "$portal" "$@" >/dev/null
}

login_iscsi() {
    local count=$(($# / 2)) status=0
    while [ $((count -= 1)) -ge 0 ]; do
        set -- "$@" -n "$1" -v "$2"
        shift 2
    done
    node -o new
    node -o update -n iface.transport_name -v "$transport" -n node.startup -v manual \
        -n node.session.iscsi.DefaultTime2Wait -v 0 -n node.session.timeo.replacement_timeout -v 600 \
        -n 'node.conn[0].timeo.noop_out_interval' -v 1 -n 'node.conn[0].timeo.noop_out_timeout' -v 2 \
        -n 'node.conn[0].timeo.login_timeout' -v 5 -n 'node.conn[0].timeo.logout_timeout' -v 5 "$@" || status=$?
    show_record -p "$portal" >"$notes/record"
    [ "$status" = 0 ] || return "$status"
    node --login || status=$?
    # 15 means that somebody else has just logged in.
    [ "$status" != 15 ] || { echo none >"$notes/session" && refuse_other_sessions; }
    claim_or_leave
    return "$status"
}

claim_or_leave() {
    claim_session && return
    if find_entry is_as_asked; then end_session; fi
    fail "the login outlasted its case"
}

login_srp() {
    local options="id_ext=$target,ioc_guid=$target,dest=$portal,tl_retry_count=2,ch_count=1" source hca remote
    while [ $# -gt 0 ]; do
        options=$options,$1=$2
        shift 2
    done
    source=$(ip route get "$address")
    source=${source##* src } source=${source%% *}
    case $source in *:*) source="[$source]" ;; esac
    # Only the port that reaches the target takes the login.
    for hca in /sys/class/infiniband_srp/*; do
        echo "$options,src=$source" >"$hca/add_target" && break
    done
    claim_or_leave
    find_session || fail "ib_srp did not log in"
    for remote in "$session"/port-*/srp_remote_ports/*; do
        echo off >"$remote/fast_io_fail_tmo"
        echo 600 >"$remote/dev_loss_tmo"
        echo 1 >"$remote/reconnect_delay"
    done
}

case $action in
login)
    no_session || fail "there is already a session to $target"
    forget
    refuse_others
    mkdir -p "$notes"
    if [ "$transport" = srp ]; then login_srp "$@"; else login_iscsi "$@"; fi
    await disk_or_no_session
    find_disk || fail "the session ended before its disk appeared"
    # SRP has no keepalive, so only a command's timeout finds a dead link.
    [ "$transport" != srp ] || echo 2 >"$disk/device/timeout"
    ;;
logout)
    # A login that has not ended has had no chance to note its session.
    if [ -d "$notes" ] && [ ! -e "$notes/session" ] && { [ "$transport" = srp ] || record_is_ours; }; then
        claim_session
    fi
    if find_session; then
        end_session
        await no_session
    fi
    forget
    ;;
unused)
    refuse_others
    ;;
usable)
    if find_disk && ! holds "$disk/device/state" offline; then echo yes; fi
    ;;
*)
    # Until a login has ended, its session cannot be told from another.
    [ ! -e "$notes/session" ] || refuse_other_sessions
    find_disk || fail "the session has no disk"
    if [ "$action" != shape ]; then
        check_fit "$@"
        open_disk
    fi
    case $action in
    write) exec dd of=/proc/self/fd/3 "seek=$1" "bs=$2" count=1 iflag=fullblock oflag=direct,seek_bytes conv=notrunc status=none ;;
    read) exec dd if=/proc/self/fd/3 "skip=$1" "bs=$2" count=1 iflag=direct,skip_bytes status=none ;;
    shape)
        echo "$1" >"$disk/queue/max_sectors_kb"
        unit=${disk%/block/*} unit=${unit##*/}
        read -r most <"/sys/class/scsi_host/host${unit%%:*}/can_queue"
        echo $(($2 < most ? $2 : most)) >"$disk/device/queue_depth"
        ;;
    esac
    ;;
esac
