title: At level 2, a connection is reinstated and takes over its task
rules: [7143-7.2.2-b, 7143-6.3.4-b, 7143-6.3.4-d]
with: {data: solicited}
transports: [tcp]
each:
  write: {step: {write: {as: moved, blocks: 8, stop_after: r2t}}}
  read: {step: {read: {as: moved, blocks: 8, stop_after: status}}}
keep_going: true
steps:
  - login: {as: old, insist: {ErrorRecoveryLevel: 2, MaxConnections: 1}, keys: {DefaultTime2Retain: 20}}
  - $step
  - login: {as: new, replace: old}
  - expect: {success: true, or_skip: the target does not continue the session}
  - tmf: {function: task-reassign, task: moved}
  - resume: {task: moved}
  - logout: {on: new}
