title: Each R2T gets just the bytes that it asks for
against: initiator
rules: [7143-11.8-a, 7143-11.1-a, 7143-11.7.6-a]
transports: [tcp]
needs: [writes]
with: {data: solicited}
each:
  blocks: {bytes: 3584}
  bytes: {bytes: 5001}
steps:
  - target: {behave: {r2t_length: $bytes, keys: {MaxRecvDataSegmentLength: 2048}}}
  - target: {until: {pdu: r2t, of: write, fields: {length: $bytes}, or_skip: the initiator writes too little at once}}
