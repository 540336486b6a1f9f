title: A command that gets no response is aborted, and then done again
against: initiator
transports: [srp]
rules: [progress-recovery]
needs: [writes, slow]
steps:
  - srp: {until: {command: write}}
  - srp: {behave: {stall: true}}
  - pause: {milliseconds: 4000}
  - srp: {behave: {}}
  - expect: {success: true}
