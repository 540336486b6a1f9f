title: A session whose task was aborted can be reinstated
rules: [progress-login, 7143-6.3.5-a]
steps:
  - login: {as: old}
  - tmf: {function: abort-task}
  - expect: {pdu: tmf-response, fields: {response: 0..1}, or_skip: the target does not carry out ABORT TASK}
  - repeat:
      times: 64
      race: true
      steps:
        - load: {reads: true, blocks: 8, count: 4, background: true}
        - read: {as: task, blocks: 512, background: true}
        - tmf: {function: abort-task, task: task}
        - expect: {}
  - login: {as: new, isid_of: old}
  - read: {}
