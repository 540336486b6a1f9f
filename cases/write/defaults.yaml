title: Writes work under the default of every key
rules: [7143-13-c, data-integrity]
transports: [tcp]
steps:
  - login: {bare: true}
  - write: {blocks: 2}
  - write: {block: 2, blocks: 700}
  - load: {reads: true, blocks: 301, count: 2}
