title: Reinstating one connection ends that one
rules: [7143-6.3.4-a]
keep_going: true
steps:
  - login: {as: first, insist: {MaxConnections: 3}}
  - login: {as: second, join: first}
  - login: {as: new, replace: second}
  - ping: {on: new}
  - ping: {on: first}
