# A gap means that a PDU was lost. An initiator that does not look returns a buffer with a hole in
# it.
title: A read with a gap in DataSN does not pass as good
against: initiator
rules: [7143-7.8-d]
transports: [tcp]
each:
  first: {number: 0}
  second: {number: 1}
steps:
  - target: {behave: {data_in_length: 256}}
  - target: {until: {pdu: data-in, of: read, fields: {data_sn: $number}}}
  - target: omit
  - target: {verify: loss-noticed}
