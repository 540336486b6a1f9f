title: A write that is offered less data than it needs reports what is missing
rules: [7143-11.4.5.2-a]
with: {data: solicited}
steps:
  - login: {}
  - write: {blocks: 2, set: {expected_length: usual-512}}
  - expect: {success: true, or_skip: the target turns down a command whose lengths differ}
  - expect: {pdu: scsi-response, fields: {underflow: 0, overflow: 1, residual: 512}}
