title: An R2T that is asked for again is the same
rules: [7143-11.16-a]
transports: [tcp]
with: {data: solicited}
keep_going: true
steps:
  - login: {insist: {ErrorRecoveryLevel: 1}}
  - write: {as: task, blocks: 4, stop_after: r2t}
  - snack: {kind: data, task: task, set: {run_length: 1}}
  - expect: {pdu: r2t, or_skip: the target does not send an R2T again}
  - resume: {task: task}
