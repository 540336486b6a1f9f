title: Nothing comes for a task after the answer to its abort
rules: [7143-11.5.1-b]
steps:
  - login: {}
  - tmf: {function: abort-task}
  - expect: {pdu: tmf-response, fields: {response: 0..1}, or_skip: the target does not carry out ABORT TASK}
  - repeat:
      times: 128
      race: true
      steps:
        - load: {reads: true, blocks: 64, count: 8, background: true}
        - read: {as: last, blocks: 256, background: true}
        - tmf: {function: abort-task, task: last}
        - expect: {}
        - read: {}
