title: A burst may end within a block
rules: [data-integrity, 7143-11.8.4-a, 7143-11.7.6-a]
transports: [tcp]
vary: [data]
steps:
  - login: {keys: {FirstBurstLength: 1000, MaxBurstLength: 3000}}
  - write: {blocks: 21}
  - read: {blocks: 21}
