title: StatSN may cross the sign bit and wrap
against: initiator
rules: [7143-4.2.2.1-a, 7143-7.8-d]
each:
  sign: {first: 0x7ffffffd}
  zero: {first: 0xfffffffd}
steps:
  - target: {behave: {stat_sn: $first}}
  - target: {until: {pdu: scsi-response, after: 2, or_skip: the initiator sends fewer than three commands}}
