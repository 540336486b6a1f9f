title: Each task management function is answered with a response code
transports: [srp]
rules: [srp-tmf-a]
each:
  abort-task: {function: abort-task}
  abort-task-set: {function: abort-task-set}
  clear-task-set: {function: clear-task-set}
  lun-reset: {function: lun-reset}
  clear-aca: {function: clear-aca}
steps:
  - login: {}
  - tmf: {function: $function}
  - srp: {expect: {code: 0|4|5}}
  - ping: {}
