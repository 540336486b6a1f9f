title: A write longer than the first burst arrives whole
rules: [data-integrity]
against: pair
vary: [data]
steps:
  - login: {keys: {FirstBurstLength: 8192}}
  - write: {blocks: 64}
  - read: {blocks: 64}
  - logout: {}
