title: At protocol level 2, the queries get a TMF Response
rules: [7144-4.1-b]
each:
  task: {function: query-task}
  task-set: {function: query-task-set}
  event: {function: query-async-event}
steps:
  - login: {insist: {iSCSIProtocolLevel: 2}}
  - tmf: {function: $function}
  - expect: {}
