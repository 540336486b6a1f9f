title: A read of several bursts comes whole and in order
rules: [7143-11.7.1-a, 7143-4.2.2.4-a, 7143-13.1-a]
vary: [digests]
steps:
  - login: {}
  - read: {blocks: 1024}
