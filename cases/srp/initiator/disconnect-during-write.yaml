title: After a disconnect in mid-write the initiator logs in again, and the data is right
against: initiator
transports: [srp]
rules: [progress-recovery, data-integrity]
needs: [writes]
steps:
  - srp: {until: {command: write}}
  - close: {}
  - expect: {success: true}
