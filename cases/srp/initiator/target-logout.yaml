title: The initiator leaves a channel on SRP_T_LOGOUT
against: initiator
transports: [srp]
rules: [srp-logout-b]
needs: [writes]
steps:
  - srp: {until: {command: write}}
  - logout: {background: true}
  - expect: {closed: true}
