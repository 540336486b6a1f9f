title: A task management request that takes a CmdSN is answered and acknowledged
rules: [7143-11.5.1-a, 7143-4.2.2.1-f]
steps:
  - login: {}
  - read: {}
  - tmf: {function: abort-task-set, set: {immediate: 0}}
  - expect: {}
  - read: {}
