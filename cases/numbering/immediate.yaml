title: Immediate requests take no number
rules: [7143-4.2.2.1-e, 7143-4.2.2.1-a]
steps:
  - login: {}
  - read: {}
  - ping: {}
  - command: {set: {immediate: 1}}
  - expect: {}
  - tmf: {function: abort-task}
  - expect: {}
  - read: {}
