title: A gap in StatSN is not acknowledged as if nothing were missing
against: initiator
rules: [7143-7.8-d]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - target: {until: {pdu: scsi-response}}
  - target: {alter: {pdu: scsi-response, set: {stat_sn: usual+1}}}
