title: Data in many short sequences is put together
against: initiator
rules: [7143-11.7.1-a, 7143-11.7-a]
transports: [tcp]
steps:
  - target: {behave: {data_in_length: 512, keys: {MaxBurstLength: 1024, FirstBurstLength: 1024}}}
  - target: {until: {pdu: data-in, of: read, fields: {data_sn: 2}, or_skip: the initiator reads no more than 1024 bytes at once}}
