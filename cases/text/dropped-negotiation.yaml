title: A negotiation that is started afresh has changed nothing
rules: [7143-6.2-g, 7143-11.10.4-a]
transports: [tcp]
steps:
  - login: {keys: {MaxRecvDataSegmentLength: 512}}
  - text: {as: first, keys: {MaxRecvDataSegmentLength: 8192}, unfinished: true}
  - expect: {answered: false, closed: false, or_skip: the target does not negotiate over several exchanges}
  - text: {task: first, restart: true}
  - expect: {answered: true, or_skip: the target does not answer a fresh start}
  - read: {blocks: 16}
