title: The connection breaks again and again in a burst of responses, and the initiator always comes back
against: initiator
transports: [iser]
rules: [progress-recovery, host-kernel-warning, data-integrity]
steps:
  - load: {}
  - repeat:
      times: 8
      steps:
        # An initiator may give up on a command that is lost too often, so all that the last break hit end first.
        - target: {until: {pdu: scsi-response, of: write, after: 19}}
        - target: {behave: {stall: true}}
        - target: {until: {pdu: scsi-command, of: write, after: 7}}
        - target: {behave: {}}
        - target: {until: {pdu: scsi-response, after: 3}}
        - close: {}
  - expect: {success: true}
