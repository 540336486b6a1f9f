title: A MaxCmdSN more than one below ExpCmdSN is ignored
against: initiator
rules: [7143-4.2.2.1-g]
steps:
  - target: {behave: {window: 1}}
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: nop-in, set: {exp_cmd_sn: max+30, max_cmd_sn: max+20}}
  - pause: {milliseconds: 300}
