# shellcheck shell=dash disable=SC2154
# istgt. docs/recipes.md lists the variables.

do_setup() {
    : >"$notes/auth.conf"
    cat >"$notes/istgt.conf" <<END
[Global]
  NodeBase "${target%:*}"
  PidFile "$notes/istgt.pid"
  AuthFile "$notes/auth.conf"
  MediaDirectory "$notes"
  DiscoveryAuthMethod None
  MaxSessions 128
  MaxConnections 4
  MaxR2T 32
[UnitControl]
  AuthMethod None
  Portal UC1 127.0.0.1:0
  Netmask 127.0.0.1
[PortalGroup1]
  Portal DA1 $portal
  ${second_portal:+Portal DA2 $second_portal}
[InitiatorGroup1]
  InitiatorName "ALL"
  Netmask $initiator_address
[LogicalUnit1]
  TargetName $target
  Mapping PortalGroup1 InitiatorGroup1
  AuthMethod None
  UseDigest Auto
  UnitType Disk
  $(storage "$lun" "$disk")
  ${second_lun:+$(storage "$second_lun" "$second_disk")}
END
    start_daemon istgt -D -c "$notes/istgt.conf"
    await_portal
}

do_version() {
    version=$(istgt -V)
    echo "$version" | sed -n '1s/ version//p'
}

do_unload() {
    note daemon off
    ! is_alive || kill -TERM "$pid"
    await_exit
}

do_load() {
    note daemon on
    do_setup
}

# With no write cache, a write's status follows its data.
storage() {
    printf 'LUN%s Storage "%s" 32MB\nLUN%s Option WriteCache Disable' "$1" "$2" "$1"
}
