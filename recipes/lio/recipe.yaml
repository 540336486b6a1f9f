# Linux's target. One set-up serves all three transports, so they share a snapshot.
modules:
  tcp: [target_core_mod, iscsi_target_mod]
  iser: [target_core_mod, ib_isert]
  srp: [target_core_mod, ib_srpt]
scripts: [lio.sh]
actions: [setup, new_device, queue_depth]

target:
  urls:
    lab:tcp: {transport: tcp}
    lab:iser: {transport: iser}
    # Scripted logins come so quickly that ib_srpt runs a usual guest out of memory.
    lab:srp: {transport: srp, memory_mib: 2048}
  lun: 0
  iscsi: {port: 3260, name: "iqn.2025-01.org.fabricheck:lab"}
  # ib_srpt derives this GUID from the guest's MAC address.
  srp: {port: 5555, name: "505400fffe000001"}
  # These secrets guard nothing: only the other guest can reach the target.
  chap:
    name: "iqn.2025-01.org.fabricheck:lab-chap"
    initiator_account: {name: lab-initiator, secret: initiator-secret}
    target_account: {name: lab-target, secret: the-target-knows}
