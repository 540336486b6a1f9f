# SPDK's target, as `scripts/build-peer.sh spdk` builds it, on this machine:
#   fabricheck run iscsi://127.0.0.1:3270/iqn.2026-12.invalid.fabricheck:spdk/0 --recipe examples/recipes/spdk.yaml
# Its twin, NAME-chap, demands the accounts below.
own_host: {}
scripts: [../../recipes/notes.sh, ../../recipes/daemon.sh]
actions: [setup, stop, health, version]
script: |
  do_setup() {
      printf '[AuthGroup1]\nAuth tester sixteen-byte-key target another-16-bytes\n' >"$notes/auth.conf"
      cat >"$notes/spdk.conf" <<END
  [iSCSI]
    AuthFile $notes/auth.conf
    MaxSessions 64
    DiscoveryAuthMethod None
  [PortalGroup1]
    Portal DA1 $portal
  [InitiatorGroup1]
    InitiatorName ANY
    Netmask $initiator_address
  [Malloc]
    NumberOfLuns 2
    LunSizeInMB 32
  $(node 1 "$target" None Malloc0)
  $(node 2 "$target-chap" CHAP Malloc1)
  END
      start_daemon spdk-iscsi-target --no-pci --limit-coredump --mem-size 1024 \
          --config "$notes/spdk.conf" --rpc-socket "$notes/rpc"
      await_portal
  }

  node() {
      printf '[TargetNode%s]\nTargetName %s\nAuthMethod %s\nLUN%s %s\n' "$1" "$2" "$3" "$lun" "$4"
      printf 'Mapping PortalGroup1 InitiatorGroup1\nAuthGroup AuthGroup1\nUseDigest Auto\n'
  }

  do_version() {
      spdk-iscsi-target --version
  }
