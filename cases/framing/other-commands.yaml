title: A command that the LUN may lack gets a status, and the connection goes on
rules: [progress-service, progress-command, 7143-11.4.7-a]
# None changes a block: each asks a question, or names no blocks or none that exist.
each:
  of-another-device: {command: {cdb: "46 00 00 00 00 00 00 00 08", read: 8}}
  unknown-service-action: {command: {cdb: "9e 1e 00 00 00 00 00 00 00 00 00 00 00 20", read: 32}}
  supported-opcodes: {command: {cdb: "a3 0c 00 00 00 00 00 00 20 00", read: 8192}}
  port-groups: {command: {cdb: "a3 0a 00 00 00 00 00 00 04 00", read: 1024}}
  start: {command: {cdb: "1b 00 00 00 01"}}
  write-and-verify: {command: {cdb: "8e 00 7f ff ff ff ff ff ff 00 00 00 00 01", write: 512}}
  flush: {command: {cdb: "35"}}
  verify: {command: {cdb: "2f 00 00 00 00 00 00 00 01"}}
  empty-unmap: {command: {cdb: "42 00 00 00 00 00 00 00 08", data: "00 06 00 00 00 00 00 00"}}
  write-same: {command: {cdb: "93 00 7f ff ff ff ff ff ff 00 00 00 00 08", write: 512}}
  compare-and-write: {command: {cdb: "89 00 7f ff ff ff ff ff ff 00 00 00 00 01", write: 1024}}
  nothing-to-compare: {command: {cdb: "89 00 7f ff ff ff ff ff ff 00"}}
steps:
  - login: {}
  - read: {}
  - command: $command
  - expect: {answered: true}
  - expect: {any_of: [{pdu: data-in}, {pdu: scsi-response}], warn: true}
  - read: {}
