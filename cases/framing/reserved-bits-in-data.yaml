title: Reserved bits in a Data-Out PDU change nothing
rules: [7143-11-b]
transports: [tcp]
with: {data: solicited}
steps:
  - login: {}
  - write: {blocks: 4, data_out: {damage: reserved-bits}}
  - expect: {success: true}
  - read: {blocks: 4}
