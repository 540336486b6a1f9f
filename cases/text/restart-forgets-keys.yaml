title: After a fresh start, a key of the dropped exchange is no repeat
rules: [7143-11.10.4-a]
transports: [tcp]
steps:
  - login: {}
  - text: {as: first, keys: {MaxRecvDataSegmentLength: 4096}, unfinished: true}
  - expect: {answered: false, closed: false, or_skip: the target does not negotiate over several exchanges}
  - text: {task: first, restart: true, keys: {MaxRecvDataSegmentLength: 4096}}
  - expect: {success: true}
