title: A connection is logged out by the CID that its login gave it
rules: [7143-11.15-a, 7143-11.15.1-a]
each:
  zero: {cid: 0}
  seven: {cid: 7}
  highest: {cid: 0xffff}
steps:
  - login: {cid: $cid}
  - logout: {reason: connection}
  - expect: {answered: true, or_skip: the target closes with no answer}
  - expect: {rule: 7143-11.15.1-a, pdu: logout-response, fields: {response: 0|2..3}}
