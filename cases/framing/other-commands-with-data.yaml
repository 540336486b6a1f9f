title: A command that is no WRITE can ask for its data too
rules: [progress-service, progress-command, 7143-11.8.4-a]
# None changes a block or a setting.
each:
  empty-unmap: {command: {cdb: "42 00 00 00 00 00 00 00 08", data: "00 06 00 00 00 00 00 00"}}
  no-mode-page: {command: {cdb: "15 10 00 00 04", data: "00 00 00 00"}}
  compare: {command: {cdb: "2f 02 00 00 00 00 00 00 01", write: 512}}
with: {data: solicited}
steps:
  - login: {}
  - read: {}
  - command: $command
  - expect: {answered: true}
  - expect: {pdu: scsi-response, warn: true}
  - read: {}
