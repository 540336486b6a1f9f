title: A key that is sent twice in one negotiation gets a Reject
rules: [7143-6.4-a]
transports: [tcp]
steps:
  - login: {}
  - text: {as: first, keys: {MaxRecvDataSegmentLength: 4096}, unfinished: true}
  - expect: {answered: false, closed: false, or_skip: the target does not negotiate over several exchanges}
  - text: {task: first, keys: {MaxRecvDataSegmentLength: 4096}}
  - expect: {}
