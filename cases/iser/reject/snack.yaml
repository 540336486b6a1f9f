title: A SNACK is rejected
transports: [iser]
rules: [7145-7.3.11-a]
steps:
  - login: {}
  - read: {}
  - snack: {kind: status}
  - expect: {any_of: [{pdu: reject, fields: {reason: 4}}, {closed: true}]}
