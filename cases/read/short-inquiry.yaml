title: An answer that is shorter than the buffer is an underflow
rules: [7143-11.4.5.2-a]
steps:
  - login: {}
  - command: {cdb: "12 00 00 04 00", read: 1024}
  - expect: {success: true, or_skip: the target turns the command down}
  - expect: {any_of: [{pdu: data-in, fields: {underflow: 1}}, {pdu: scsi-response, fields: {underflow: 1}}]}
