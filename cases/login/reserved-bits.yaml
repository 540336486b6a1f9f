title: Reserved bits in a Login Request change nothing
rules: [7143-11-b]
steps:
  - login: {damage: reserved-bits}
  - expect: {success: true}
