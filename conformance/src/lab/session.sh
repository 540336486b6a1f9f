# shellcheck shell=dash
# Drives one session of Linux's initiator: ACTION TRANSPORT PORTAL TARGET LUN [ARGUMENT]...
# The caller bounds the whole script, and each wait is bounded here too in case the caller is gone.
action=$1 transport=$2 portal=$3 target=$4 lun=$5
shift 5
address=${portal%:*} port=${portal##*:}
address=${address#[} address=${address%]}

fail() {
    echo "$1" >&2
    exit 1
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

# Sets `session` to the folder that holds the session's SCSI targets.
find_session() {
    local entry
    if [ "$transport" = srp ]; then
        for entry in /sys/class/scsi_host/host*; do
            session=$entry/device
            holds "$entry/ioc_guid" "0x$target" && holds "$entry/id_ext" "0x$target" && return
        done
    else
        for entry in /sys/class/iscsi_session/session*/device/connection*/iscsi_connection/*; do
            session=${entry%/connection*/iscsi_connection/*}
            holds "${session%/device}/targetname" "$target" && holds "$entry/persistent_address" "$address" &&
                holds "$entry/persistent_port" "$port" && return
        done
    fi
    return 1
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

node() {
    iscsiadm -m node -T "$target" -p "$portal" "$@" >/dev/null
}

login_iscsi() {
    local count=$(($# / 2))
    while [ $((count -= 1)) -ge 0 ]; do
        set -- "$@" -n "$1" -v "$2"
        shift 2
    done
    node -o new
    node -o update -n iface.transport_name -v "$transport" -n node.startup -v manual \
        -n node.session.iscsi.DefaultTime2Wait -v 0 -n node.session.timeo.replacement_timeout -v 600 \
        -n 'node.conn[0].timeo.noop_out_interval' -v 1 -n 'node.conn[0].timeo.noop_out_timeout' -v 2 \
        -n 'node.conn[0].timeo.login_timeout' -v 5 -n 'node.conn[0].timeo.logout_timeout' -v 5 "$@"
    node --login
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
    if [ "$transport" = srp ]; then login_srp "$@"; else login_iscsi "$@"; fi
    await disk_or_no_session
    find_disk || fail "the session ended before its disk appeared"
    # SRP has no keepalive, so only a command's timeout finds a dead link.
    [ "$transport" != srp ] || echo 2 >"$disk/device/timeout"
    ;;
logout)
    if find_session; then
        if [ "$transport" = srp ]; then
            for remote in "$session"/port-*/srp_remote_ports/*; do echo 1 >"$remote/delete"; done
        else
            node --logout
        fi
        await no_session
    fi
    [ "$transport" = srp ] || node -o delete 2>/dev/null || true
    ;;
in-use)
    if find_session || { [ "$transport" != srp ] && node 2>/dev/null; }; then echo yes; fi
    ;;
usable)
    if find_disk && ! holds "$disk/device/state" offline; then echo yes; fi
    ;;
*)
    find_disk || fail "the session has no disk"
    case $action in
    write) exec dd "of=$device" "seek=$1" "bs=$2" count=1 iflag=fullblock oflag=direct,seek_bytes conv=notrunc status=none ;;
    read) exec dd "if=$device" "skip=$1" "bs=$2" count=1 iflag=direct,skip_bytes status=none ;;
    shape)
        echo "$1" >"$disk/queue/max_sectors_kb"
        unit=${disk%/block/*} unit=${unit##*/}
        read -r most <"/sys/class/scsi_host/host${unit%%:*}/can_queue"
        echo $(($2 < most ? $2 : most)) >"$disk/device/queue_depth"
        ;;
    esac
    ;;
esac
