title: A connection that ends inside a PDU is let go
rules: [7143-8.1.4-a, progress-close]
vary: [close]
each:
  header: {damage: half-header}
  data: {damage: unfinished}
steps:
  - login: {as: old}
  - ping: {bytes: 100, damage: $damage, background: true}
  - close: {}
  - login: {isid_of: old}
  - ping: {}
