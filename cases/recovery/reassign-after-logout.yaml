title: After a logout for recovery, a write goes on over another connection
rules: [7143-7.2.2-b, 7143-11.14-c]
with: {data: solicited}
steps:
  - login: {as: staying, insist: {ErrorRecoveryLevel: 2, MaxConnections: 2}, keys: {DefaultTime2Retain: 20}}
  - login: {as: leaving, join: staying}
  - write: {on: leaving, as: moved, blocks: 8, stop_after: r2t}
  - logout: {on: staying, reason: recovery, of: leaving}
  - tmf: {on: staying, function: task-reassign, task: moved}
  - resume: {task: moved}
  - read: {on: staying, blocks: 8}
  - logout: {on: staying}
