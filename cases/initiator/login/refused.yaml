title: A refused login is closed, and nothing more is sent on it
against: initiator
rules: [7143-11.13.5-a, 7143-8.3.1-a]
each:
  authentication: {status: 0x0201}
  not-found: {status: 0x0203}
  unavailable: {status: 0x0301}
steps:
  - target: {behave: {refuse: $status}}
  - target: {until: {pdu: login-response}}
  - target: {behave: {}}
  - target: done
