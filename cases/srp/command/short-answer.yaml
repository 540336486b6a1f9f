title: An answer shorter than its buffer gives an underflow
transports: [srp]
rules: [srp-cmd-b]
steps:
  - login: {}
  - command: {cdb: 12 00 00 0024 00, read: 200}
  - expect: {success: true, or_skip: the target refuses a buffer of the wrong length}
  - srp: {expect: {iu: rsp, fields: {"flags&0x3c": 0x20, data_in_residual: 164}}}
