title: A Hello of the wrong length ends the connection
transports: [iser]
rules: [7145-10.1.3.3-a]
each:
  short: {length: 12}
  long: {length: 32}
steps:
  - login: {}
  - iser: {hello: {length: $length}}
  - expect: {closed: true}
