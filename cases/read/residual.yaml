title: The residual is the difference between the command's length and the expected one
rules: [7143-11.4.5.2-a]
each:
  expects-more: {length: usual+700, fields: {underflow: 1, overflow: 0, residual: 700}}
  expects-less: {length: usual-512, fields: {underflow: 0, overflow: 1, residual: 512}}
steps:
  - login: {}
  - read: {blocks: 4, set: {expected_length: $length}}
  - expect: {success: true, or_skip: the target turns down a command whose lengths differ}
  - expect: {any_of: [{pdu: data-in, fields: $fields}, {pdu: scsi-response, fields: $fields}]}
