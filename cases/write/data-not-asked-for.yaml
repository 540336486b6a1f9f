title: Data that the session's keys forbid is refused
rules: [7143-13.11-b]
with: {data: solicited}
needs: [writes]
keep_going: true
steps:
  - login: {}
  - read: {}
  - send: {as: eager, pdu: scsi-command, bytes: "00 11 22 33", set: {write: 1, attribute: 1, expected_length: 4, cdb: 0x15100000040000000000000000000000}}
  - resume: {task: eager}
