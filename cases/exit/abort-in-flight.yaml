title: An abort that outlives its connection does not keep the session
rules: [7143-8.1.4-a, progress-login]
vary: [close]
steps:
  - login: {as: old}
  - read: {as: task, blocks: 512, background: true}
  - tmf: {function: abort-task, task: task, background: true}
  - close: {}
  - login: {isid_of: old}
  - read: {}
