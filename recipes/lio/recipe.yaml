# Linux's target. One set-up serves all three transports, so they share a snapshot.
modules:
  tcp: [target_core_mod, target_core_iblock, iscsi_target_mod]
  iser: [target_core_mod, target_core_iblock, ib_isert]
  srp: [target_core_mod, target_core_iblock, ib_srpt]
scripts: [../notes.sh, lio.sh, configfs.sh]
actions:
  [setup, new_device, remove_lun, add_lun, remove_acl, add_acl, remove_portal, add_portal, remove_portal_group,
   add_portal_group, disable, enable, queue_depth, drop_session, unload, load]

target:
  urls:
    lab:tcp: {transport: tcp}
    lab:iser: {transport: iser}
    # Its credits cannot be set.
    lab:srp: {transport: srp, lacks: [queue_depth]}
  lun: 0
  second_lun: 1
  second_portal: true
  disk: device
  iscsi: {port: 3260, name: "iqn.2025-01.org.fabricheck:lab"}
  # ib_srpt derives this GUID from the guest's MAC address.
  srp: {port: 5555, name: "505400fffe000001"}
  # These secrets guard nothing: only the other guest can reach the target.
  chap:
    name: "iqn.2025-01.org.fabricheck:lab-chap"
    initiator_account: {name: lab-initiator, secret: initiator-secret}
    target_account: {name: lab-target, secret: the-target-knows}
