title: A command may fail at the disk after its connection has ended
transports: [tcp, iser, srp]
rules: [progress-close, progress-login]
each:
  read: {io: read}
  write: {io: write}
steps:
  - login: {as: old}
  - disk: {hold: all}
  - $io: {as: held, blocks: 8}
  - close: {by: rst}
  # Over TCP, Linux waits 2 s before it begins the close.
  - pause: {milliseconds: 2500}
  - disk: {fail: true}
  - login: {as: new, isid_of: old}
  - write: {blocks: 8}
  - read: {blocks: 8}
