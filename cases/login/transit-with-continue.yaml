title: A request with both the T and the C bit does not end a login
rules: [7143-11.12.2-a]
steps:
  - login: {route: skip-security, set: {transit: 1, continues: 1}}
  - expect: {}
