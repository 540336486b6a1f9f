title: A disconnect with commands in flight is answered, and the port can come back
transports: [srp]
rules: [progress-close, data-fence]
vary: [close]
each:
  reads: {reads: true}
  writes: {reads: false}
steps:
  - login: {as: old}
  - load: {reads: $reads, blocks: 16, count: 24, background: true}
  - close: {}
  - login: {isid_of: old}
  - read: {blocks: 16}
