# tgt, a target in user space.
programs: {tgtd: tgt, tgtadm: tgt}
scripts: [tgt.sh]
actions: [setup, version]

target:
  urls:
    # With the usual memory, tgt's buffer pool and connections exhaust the guest in mid-suite.
    lab:tgt-iser: {transport: iser, memory_mib: 2048, variables: {driver: iser}}
    lab:tgt-tcp: {transport: tcp, variables: {driver: iscsi}}
  # tgt keeps LUN 0 for its controller.
  lun: 1
  iscsi: {port: 3260, name: "iqn.2025-01.org.fabricheck:lab"}
