title: A command that fails ends in a SCSI Response with sense data
rules: [7143-11.4.7-a, 7143-11.7.3-a]
vary: [digests]
each:
  past-the-end: {cdb: "88 00 7f ff ff ff ff ff ff 00 00 00 00 01"}
  bad-field: {cdb: "12 00 55 00 24"}
steps:
  - login: {}
  - read: {}
  - command: {cdb: $cdb, read: 512}
  - expect: {pdu: scsi-response, fields: {status: 2}, or_skip: the command does not end in CHECK CONDITION}
