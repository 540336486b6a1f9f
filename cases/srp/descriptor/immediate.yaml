title: Immediate data is taken from the offset that the login named
transports: [srp]
rules: [srp-desc-c, data-integrity]
each:
  as-linux: {offset: 80}
  further: {offset: 128}
steps:
  - srp: {login: {set: {flags: 0x80, immediate_offset: $offset, max_iu_length: 4224}}}
  - expect: {success: true, or_skip: the target refuses such long IUs}
  - srp: {describe: {format: immediate}}
  - write: {blocks: 1}
  - read: {blocks: 1}
