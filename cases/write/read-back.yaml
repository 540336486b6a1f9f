title: What is written reads back, however the data travels
rules: [data-integrity, 7143-13.11-a, 7143-11.8.4-a, 7143-4.2.2.4-a]
vary: [data, digests]
steps:
  - login: {}
  - write: {blocks: 1}
  - write: {block: 1, blocks: 700}
  - read: {blocks: 701}
