title: The abort of a command that never came counts its number as received
rules: [7143-11.6.1-b]
steps:
  - login: {}
  - read: {}
  - tmf: {function: abort-task, set: {cmd_sn: usual+1}}
  - expect: {}
  - ping: {}
  - expect: {}
