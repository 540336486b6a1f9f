title: The abort of a command that never came counts its number as received
rules: [7143-11.6.1-b]
steps:
  - login: {}
  - read: {}
  - tmf: {function: abort-task, set: {cmd_sn: usual+1}}
  - expect: {pdu: tmf-response, fields: {response: 0..1}, or_skip: the target does not carry out ABORT TASK}
  - ping: {}
  - expect: {}
