title: A command that fails carries sense data, flagged as such
transports: [srp]
rules: [srp-cmd-b]
steps:
  - login: {}
  - command: {cdb: 12 00 55 0024 00, read: 36}
  - expect: {sense: 0x050000..0x05ffff}
  - srp: {expect: {iu: rsp, fields: {status: 2, "flags&0x02": 0x02}}}
