title: A Data-Out PDU with no data does no harm
rules: [7143-11.7.7-a]
transports: [tcp]
each:
  solicited: {data: solicited}
  unsolicited: {data: unsolicited}
with: {data: $data}
steps:
  - login: {}
  - write: {blocks: 4, data_out: {empty_before: true}}
  - expect: {success: true}
  - read: {blocks: 4}
