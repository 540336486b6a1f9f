title: A function for many tasks waits for the data that was asked for
rules: [7143-4.2.3.3-a]
each:
  abort-task-set: {function: abort-task-set}
  lun-reset: {function: lun-reset}
with: {data: solicited}
keep_going: true
steps:
  - login: {}
  - write: {as: held, blocks: 8, stop_after: r2t}
  - tmf: {as: reset, function: $function, background: true}
  - ping: {}
  - resume: {task: held, background: true}
  - resume: {task: reset}
  - expect: {pdu: tmf-response, fields: {response: 0..1}, or_skip: the target does not carry out the function}
