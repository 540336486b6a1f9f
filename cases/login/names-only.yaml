title: A login with nothing but names gets the default of every key
rules: [7143-13-c, 7143-6.3-e]
transports: [tcp]
vary: [route]
steps:
  - login: {bare: true}
  - ping: {bytes: 5}
  - read: {blocks: 64}
