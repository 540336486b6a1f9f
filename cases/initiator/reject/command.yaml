title: After a command is rejected, its CmdSN is filled or the session is given up
against: initiator
rules: [7143-7.3-c]
needs: [slow]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - target: {reject: 0x0a}
