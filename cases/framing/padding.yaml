title: Padding that is not zero is skipped all the same
rules: [7143-11.1-a, 7143-11.2.3-a]
vary: [digests]
transports: [tcp]
keep_going: true
steps:
  - login: {}
  - ping: {bytes: 5, damage: padding}
  - ping: {}
