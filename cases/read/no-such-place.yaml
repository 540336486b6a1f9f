title: A read of a block or a LUN that is not there does not succeed
rules: [data-address]
each:
  high-bits: {command: {cdb: "88 00 01 00 00 00 00 00 00 00 00 00 00 01", read: 512}, warn: false}
  top-bit: {command: {cdb: "88 00 80 00 00 00 00 00 00 00 00 00 00 01", read: 512}, warn: false}
  wraps-around: {command: {cdb: "88 00 ff ff ff ff ff ff ff ff 00 00 00 02", read: 1024}, warn: false}
  # A target may have such a LUN.
  lun: {command: {cdb: "28 00 00 00 00 00 00 00 01", read: 512, set: {lun: 0x7ffe000000000000}}, warn: true}
  second-level: {command: {cdb: "28 00 00 00 00 00 00 00 01", read: 512, set: {lun: 0x00fe000100000000}}, warn: true}
steps:
  - login: {}
  - read: {}
  - command: $command
  - expect: {answered: true, rule: progress-service}
  - expect: {success: false, warn: $warn}
