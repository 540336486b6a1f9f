title: A write that is offered more data than it needs reports the rest
rules: [7143-11.4.5.2-a]
with: {data: solicited}
steps:
  - login: {}
  - write: {blocks: 2, set: {cdb: usual-0x100000000000000}}
  - expect: {success: true, or_skip: the target turns down a command whose lengths differ}
  # The residual is one block.
  - expect: {pdu: scsi-response, fields: {underflow: 1, overflow: 0, residual: 16..65536}}
