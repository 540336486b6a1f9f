title: A connection may end right behind its Logout Request
rules: [7143-8.1.4-a, progress-close]
vary: [close]
steps:
  - login: {as: old}
  - logout: {background: true}
  - close: {}
  - login: {isid_of: old}
  - ping: {}
