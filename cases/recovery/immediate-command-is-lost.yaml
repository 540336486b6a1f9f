title: An immediate command does not outlive its connection
rules: [7143-7.14-a]
with: {data: solicited}
keep_going: true
steps:
  - login: {as: old, insist: {ErrorRecoveryLevel: 2}, keys: {DefaultTime2Retain: 20}}
  - write: {as: lost, blocks: 8, stop_after: r2t, set: {immediate: 1}}
  - close: {by: rst}
  - login: {as: new, replace: old}
  - expect: {success: true, or_skip: the target does not continue the session}
  - tmf: {function: task-reassign, task: lost}
  - logout: {on: new}
