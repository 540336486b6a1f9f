title: A connection that ends in the middle of long reads is let go
rules: [7143-8.1.4-a, progress-login]
vary: [close]
steps:
  - login: {as: old}
  - load: {reads: true, blocks: 256, count: 8, background: true}
  - close: {}
  - login: {isid_of: old}
  - read: {}
