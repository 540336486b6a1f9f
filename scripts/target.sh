#!/bin/sh
# Starts tgt or istgt on loopback with a 32 MiB disk, and becomes that process. Nothing outside
# FOLDER is touched, and no privilege is needed. FOLDER/url appears once the target is ready.
#
# usage: target.sh tgt|istgt FOLDER PORT
#
# The URL's target asks for no authentication. Its twin, NAME-chap, demands the accounts below.
set -eu
PATH=$PATH:/usr/sbin
kind=$1 folder=$(realpath "$2") port=$3
name=iqn.2026-12.invalid.fabricheck:$kind
user=tester secret=sixteen-byte-key own_user=target own_secret=another-16-bytes

truncate -s 32M "$folder/open.img" "$folder/chap.img"

# Runs a command until it works, for as long as the target lives and a minute at most.
retry() {
    tries=0
    until "$@" >/dev/null 2>&1; do
        kill -0 $$ && [ $((tries += 1)) -lt 600 ] || exit 1
        sleep 0.1
    done
}

announce() {
    echo "iscsi://127.0.0.1:$port/$name/$1" >"$folder/url.new"
    mv "$folder/url.new" "$folder/url"
}

admin() {
    tgtadm --lld iscsi "$@"
}

tgt_target() {
    admin --mode target --op new --tid "$1" --targetname "$2"
    admin --mode logicalunit --op new --tid "$1" --lun 1 --backing-store "$folder/$3"
    admin --mode target --op bind --tid "$1" --initiator-address 127.0.0.1
    # By default tgt agrees to neither digests nor unsolicited data.
    for key in HeaderDigest=CRC32C,None DataDigest=CRC32C,None InitialR2T=No; do
        admin --mode target --op update --tid "$1" --name "${key%=*}" --value "${key#*=}"
    done
}

istgt_unit() {
    cat <<END
[LogicalUnit$1]
  TargetName $2
  Mapping PortalGroup1 InitiatorGroup1
  AuthMethod $4
  AuthGroup AuthGroup1
  UseDigest Auto
  UnitType Disk
  LUN0 Storage $folder/$3 32MB
END
}

case $kind in
tgt)
    export TGT_IPC_SOCKET="$folder/control"
    (
        retry admin --mode system --op show
        tgt_target 1 "$name" open.img
        tgt_target 2 "$name-chap" chap.img
        admin --mode account --op new --user $user --password $secret
        admin --mode account --op new --user $own_user --password $own_secret
        admin --mode account --op bind --tid 2 --user $user
        admin --mode account --op bind --tid 2 --user $own_user --outgoing
        announce 1
    ) &
    exec tgtd --foreground --iscsi "portal=127.0.0.1:$port"
    ;;
istgt)
    printf '[AuthGroup1]\n  Auth "%s" "%s" "%s" "%s"\n' $user $secret $own_user $own_secret \
        >"$folder/auth.conf"
    cat >"$folder/istgt.conf" <<END
[Global]
  NodeBase "${name%:*}"
  PidFile $folder/istgt.pid
  AuthFile $folder/auth.conf
  MediaDirectory $folder
  DiscoveryAuthMethod None
  MaxSessions 128
  MaxConnections 4
  MaxR2T 32
[UnitControl]
  AuthMethod None
  Portal UC1 127.0.0.1:0
  Netmask 127.0.0.1
[PortalGroup1]
  Portal DA1 127.0.0.1:$port
[InitiatorGroup1]
  InitiatorName "ALL"
  Netmask 127.0.0.1
$(istgt_unit 1 "$name" open.img None)
$(istgt_unit 2 "$name-chap" chap.img CHAP)
END
    (
        retry grep -q " 0100007F:$(printf %04X "$port") 00000000:0000 0A " /proc/net/tcp
        announce 0
    ) &
    exec istgt -D -c "$folder/istgt.conf"
    ;;
*)
    echo "usage: $0 tgt|istgt FOLDER PORT" >&2
    exit 2
    ;;
esac
