title: An IU of an unassigned type ends the channel or is passed over
transports: [srp]
rules: [progress-command, srp-cmd-a]
steps:
  - login: {}
  - srp: {send: {bytes: 3f 00000000000000 0000000000000007}}
  - ping: {}
  - expect: {any_of: [{answered: true}, {closed: true}]}
