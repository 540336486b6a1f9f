title: A Login Request in full feature phase is rejected
transports: [iser]
rules: [7145-7.3.9-a]
steps:
  - login: {}
  - send: {pdu: login-request}
  - expect: {any_of: [{pdu: reject, fields: {reason: 4}}, {closed: true}]}
