title: A logout for recovery says that level 0 has none
rules: [7143-11.15.1-b]
steps:
  - login: {}
  - logout: {reason: recovery}
  - expect: {}
