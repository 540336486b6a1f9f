title: A session in which a connection was replaced can be joined
rules:
- 7143-6.3.1-d
keep_going: true
steps:
  - login: {as: a, keys: {MaxConnections: "4"}}
  - login: {as: b, join: a}
  - login: {as: c, replace: b}
  - login: {as: d, join: b}
  - logout: {on: c}
