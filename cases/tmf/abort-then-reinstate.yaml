title: A session whose task was aborted can be reinstated
rules: [progress-login, 7143-6.3.5-a]
steps:
  - login: {as: old}
  - read: {as: task, blocks: 512, background: true}
  - tmf: {function: abort-task, task: task}
  - expect: {}
  - login: {as: new, isid_of: old}
  - read: {}
