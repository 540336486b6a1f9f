title: Nothing comes for the tasks of a set after the answer to its abort
rules: [7143-11.5.1-b, 7143-4.2.3.3-a]
each:
  abort-task-set: {function: abort-task-set}
  lun-reset: {function: lun-reset}
keep_going: true
steps:
  - login: {}
  - tmf: {function: $function}
  - expect: {pdu: tmf-response, fields: {response: 0..1}, or_skip: the target does not carry out the function}
  - repeat:
      times: 128
      race: true
      steps:
        - load: {reads: true, blocks: 64, count: 16, depth: 4, background: true}
        - tmf: {function: $function}
        - read: {}
