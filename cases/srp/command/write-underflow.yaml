title: A write buffer that is too long gives an underflow
transports: [srp]
rules: [srp-cmd-b]
steps:
  - login: {}
  - srp: {describe: {slack: 512}}
  - write: {blocks: 2}
  - expect: {success: true, or_skip: the target refuses a buffer of the wrong length}
  - srp: {expect: {iu: rsp, fields: {"flags&0x3c": 0x08, data_out_residual: 512}}}
