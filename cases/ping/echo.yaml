title: A ping comes back with its data
rules: [7143-11.19-a, 7143-11.1-a, 7143-11.2.3-a]
vary: [digests]
each:
  empty: {bytes: 0}
  odd: {bytes: 5}
  long: {bytes: 511}
steps:
  - login: {}
  - ping: {bytes: $bytes}
