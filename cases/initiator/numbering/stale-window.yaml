title: A window that is behind the last one is ignored
against: initiator
rules: [7143-4.2.2.1-g, 7143-4.2.2.1-a]
steps:
  - target: {until: {pdu: scsi-response, of: read}}
  - target: {alter: {}}
  - send: {pdu: nop-in, set: {exp_cmd_sn: usual-100, max_cmd_sn: usual-100}}
  - expect: {success: true}
