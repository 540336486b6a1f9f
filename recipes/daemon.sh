# shellcheck shell=dash disable=SC2154
# For a target that is one daemon. It builds on notes.sh.

do_health() {
    ! is_on daemon || is_alive || fail_with_log "the daemon is not running"
}

do_stop() {
    ! is_alive || kill -KILL "$pid"
    await_exit
    forget_notes
}

start_daemon() {
    "$@" </dev/null >"$notes/log" 2>&1 &
    echo $! >"$notes/pid"
}

# Runs a command until it works, for as long as the daemon lives and a minute at most.
await() {
    local tries=0
    until "$@" >/dev/null 2>&1; do
        is_alive || fail_with_log "the daemon ended as it started"
        [ $((tries += 1)) -lt 1200 ] || fail_with_log "the daemon does not come to serve"
        sleep 0.05
    done
}

# A connection that is only a probe might hold up the first login.
await_portal() {
    await grep -qs ":$(printf %04X "${portal##*:}") 0*:0000 0A " /proc/net/tcp /proc/net/tcp6
}

# A daemon that never ends is to be judged by the case's deadline, so this waits longer than any.
await_exit() {
    local tries=0
    while is_alive; do
        [ $((tries += 1)) -lt 72000 ] || fail_with_log "the daemon does not end"
        sleep 0.05
    done
    : >"$notes/pid"
}

# Also sets `pid`.
is_alive() {
    local state
    { read -r pid <"$notes/pid" && read -r _ _ state _ <"/proc/$pid/stat"; } 2>/dev/null && [ "$state" != Z ]
}

fail_with_log() {
    echo "$1" >&2
    [ ! -f "$notes/log" ] || tail -n 20 "$notes/log" >&2
    exit 1
}
