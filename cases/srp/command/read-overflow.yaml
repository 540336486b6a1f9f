title: A read buffer that is too short gives an overflow, and nothing is written past it
transports: [srp]
rules: [srp-cmd-b, srp-desc-a]
steps:
  - login: {}
  - srp: {describe: {slack: -128}}
  - read: {blocks: 2}
  - expect: {success: true, or_skip: the target refuses a buffer of the wrong length}
  - srp: {expect: {iu: rsp, fields: {"flags&0x3c": 0x10, data_in_residual: 128}}}
