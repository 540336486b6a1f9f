# The example of the crate iscsi-target, as `scripts/build-peer.sh iscsi-target` builds it, on this machine. Its name is fixed:
#   fabricheck run iscsi://127.0.0.1:3270/iqn.2025-12.local:storage.memory-disk/0 --recipe examples/recipes/iscsi-target.yaml
own_host: {}
scripts: [../../recipes/notes.sh, ../../recipes/daemon.sh]
actions: [setup, stop, health]
script: |
  do_setup() {
      start_daemon iscsi-target-example "$portal"
      await_portal
  }
