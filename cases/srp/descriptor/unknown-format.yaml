title: A command with an unassigned descriptor format is answered, or its channel ended
transports: [srp]
rules: [progress-command, srp-desc-b]
steps:
  - login: {}
  - srp: {alter: {formats: 0x07}}
  - read: {}
  - expect: {any_of: [{answered: true}, {closed: true}]}
