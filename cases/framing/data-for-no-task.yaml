title: A Data-Out PDU for an unknown task does no harm
rules: [7143-11.17-a, 7143-7.3-a]
keep_going: true
steps:
  - login: {}
  - send: {pdu: data-out, bytes: "00 11 22 33", set: {ttt: 0x1234}}
  - ping: {}
