title: Damaged write data is asked for again, or the write fails
rules: [7143-7.8-c, 7143-7.8-b, 7143-7.3-a]
transports: [tcp]
with: {digests: data, data: solicited}
keep_going: true
each:
  level-0: {level: 0}
  level-1: {level: 1}
steps:
  - login: {insist: {ErrorRecoveryLevel: $level}}
  - write: {blocks: 8, data_out: {damage: data-digest}}
  - read: {blocks: 8}
