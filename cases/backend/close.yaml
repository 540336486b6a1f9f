title: A connection that ends with a command at the disk leaves nothing behind
transports: [tcp, iser, srp]
rules: [progress-close, progress-login, data-fence]
vary: [close]
each:
  read: {io: read}
  write: {io: write}
steps:
  - login: {as: old}
  - disk: {hold: all}
  - $io: {as: held, blocks: 8}
  - close: {}
  # Over TCP, Linux waits 2 s before it begins the close.
  - pause: {milliseconds: 2500}
  - disk: {release: true}
  - login: {as: new, isid_of: old}
  - write: {blocks: 8}
  - read: {blocks: 8}
