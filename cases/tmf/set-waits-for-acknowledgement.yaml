title: The abort of a task set waits until earlier responses are acknowledged
rules: [7143-11.6.1-d]
keep_going: true
steps:
  - login: {as: first, insist: {MaxConnections: 2}}
  - login: {as: second, join: first}
  - expect: {success: true, or_skip: the target takes no second connection}
  - read: {on: second, as: unacknowledged, stop_after: status}
  - tmf: {on: first, as: abort, function: abort-task-set, background: true}
  - ping: {on: first}
  - resume: {task: unacknowledged}
  - ping: {on: second}
  - resume: {task: abort}
  - expect: {pdu: tmf-response, fields: {response: 0..1}, or_skip: the target does not carry out ABORT TASK SET}
