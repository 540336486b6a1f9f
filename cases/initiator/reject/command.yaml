title: After a command is rejected, its CmdSN is filled or the session is given up
against: initiator
rules: [7143-7.3-c, progress-command]
needs: [slow]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - target: {reject: 0x0a}
  - expect: {any_of: [{success: true}, {success: false}], rule: progress-command}
