title: A list answered with a value that was not on it ends the login
against: initiator
rules: [7143-6.2.1-b, 7143-7.12-a]
transports: [tcp]
steps:
  - target: {until: {pdu: login-response, keys: {HeaderDigest: "*"}, or_skip: the initiator offers no digest}}
  - target: {alter: {keys: {HeaderDigest: Y-invalid.fabricheck.digest}}}
  - target: done
