title: A command to a LUN that is not there is answered
transports: [srp]
rules: [srp-cmd-a]
steps:
  - login: {}
  - srp: {alter: {lun: 0x00fe000000000000}}
  - ping: {}
  - expect: {answered: true}
