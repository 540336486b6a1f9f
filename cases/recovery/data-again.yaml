title: Read data that is asked for again is the same
rules: [7143-11.16-a, 7143-7.1.5-a]
transports: [tcp]
each:
  all: {run: {}}
  one: {run: {beg_run: 1, run_length: 1}}
steps:
  - login: {insist: {ErrorRecoveryLevel: 1}, keys: {MaxRecvDataSegmentLength: 512}}
  - read: {as: task, blocks: 4, stop_after: status}
  - snack: {kind: data, task: task, set: $run}
  - expect: {pdu: data-in, or_skip: the target does not send data again}
  - ping: {}
  - expect: {}
