title: A login that is let through with a changed CID has the first one
rules: [7143-11.12.7-a]
steps:
  # A target that finds no CID at all is at fault for that, and not for this.
  - login: {cid: 7}
  - logout: {reason: connection}
  - expect: {pdu: logout-response, fields: {response: 0|2..3}, or_skip: the target does not find a CID that never changed}
  - login: {cid: 7, set: {cid: 9}, from_request: 1}
  - expect: {success: true, or_skip: the target refuses a login whose CID changes}
  - logout: {reason: connection}
  - expect: {answered: true, or_skip: the target closes with no answer}
  - expect: {pdu: logout-response, fields: {response: 0|2..3}}
