# shellcheck shell=dash disable=SC2154,SC2034
# ib_srp. It builds on ../session.sh, and docs/recipes.md lists the variables.
class=scsi_host

do_version() {
    echo ib_srp
}

# A host that reboots draws new CM ids, but a restored guest would repeat those of its earlier life.
# Refused connects to itself use them up.
do_restarted() {
    for hca in /sys/class/infiniband_srp/*; do
        for _ in $(seq 12); do
            echo "id_ext=1,ioc_guid=1,ch_count=1,src=$initiator_address,dest=$initiator_address:1" >"$hca/add_target" || true
        done
    done 2>/dev/null
}

do_unused() {
    refuse_other_sessions
}

# The session notices a dead link within seconds, and keeps trying for as long as a case may last.
do_login() {
    local options="id_ext=$id_ext,ioc_guid=$target,tl_retry_count=2,ch_count=1" path hca remote
    begin_login
    # A second path is another port of the initiator's, or its login would end the first.
    ! has_other_path || options=$options,initiator_ext=1
    path=${infiniband_path:-$(path_over_ip)}
    # Only the port that reaches the target takes the login.
    for hca in /sys/class/infiniband_srp/*; do
        echo "$options,$path" >"$hca/add_target" && break
    done
    claim_or_leave
    find_session || fail "ib_srp did not log in"
    for remote in "$session"/port-*/srp_remote_ports/*; do
        echo off >"$remote/fast_io_fail_tmo"
        echo 600 >"$remote/dev_loss_tmo"
        echo 1 >"$remote/reconnect_delay"
    done
    await_disk
    # SRP has no keepalive, so only a command's timeout finds a dead link.
    echo 2 >"$disk/device/timeout"
}

path_over_ip() {
    local source
    source=$(ip route get "$address") || exit
    source=${source##* src } source=${source%% *}
    case $source in *:*) source="[$source]" ;; esac
    echo "dest=$portal,src=$source"
}

do_logout() {
    if login_is_unfinished; then claim_session; fi
    end_our_session
}

has_target() {
    holds "$entry/ioc_guid" "0x$target"
}

is_as_asked() {
    holds "$entry/id_ext" "0x$id_ext"
}

end_session() {
    local remote
    for remote in "$session"/port-*/srp_remote_ports/*; do echo 1 >"$remote/delete"; done
}

forget() {
    rm -rf "$notes"
}
