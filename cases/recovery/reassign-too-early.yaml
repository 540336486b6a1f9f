title: A task cannot be taken from a connection that is still logged in
rules: [7143-7.2.2-a]
with: {data: solicited}
steps:
  - login: {as: first, insist: {ErrorRecoveryLevel: 2, MaxConnections: 2}, keys: {DefaultTime2Retain: 20}}
  - login: {as: second, join: first}
  - write: {on: first, as: held, blocks: 8, stop_after: r2t}
  - tmf: {on: second, function: task-reassign, task: held}
  - expect: {}
