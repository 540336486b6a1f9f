title: A SCSI command outside the window is not run
rules: [7143-4.2.2.1-c]
each:
  just-ahead: {number: max+1}
  repeat: {number: usual-1}
steps:
  - login: {}
  - read: {}
  - ping: {}
  - command: {as: stray, set: {cmd_sn: $number}, background: true}
  - read: {}
  - expect: {}
