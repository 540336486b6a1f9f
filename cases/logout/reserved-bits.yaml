title: Reserved bits in a Logout Request change nothing
rules: [7143-11-b]
steps:
  - login: {}
  - logout: {damage: reserved-bits}
  - expect: {success: true}
