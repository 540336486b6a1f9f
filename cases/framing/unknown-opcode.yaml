title: A PDU with an opcode that no initiator has gets a Reject or a close
rules: [7143-11.17-a, 7143-11.2.1.2-a]
keep_going: true
each:
  unassigned: {opcode: 0x0f}
  vendor: {opcode: 0x1c}
  of-a-target: {opcode: 0x21}
steps:
  - login: {}
  - send: {pdu: nop-out, set: {opcode: $opcode}}
  - ping: {}
