title: A function for a LUN that does not exist is answered
rules: [7143-11.5.1-a]
steps:
  - login: {}
  - tmf: {function: abort-task-set, set: {lun: 0x7ffe000000000000}}
  - expect: {}
