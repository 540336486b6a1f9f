title: Reinstating one connection ends that one
rules: [7143-6.3.4-a]
keep_going: true
steps:
  - login: {as: first, insist: {MaxConnections: 3}}
  - login: {as: second, join: first}
  - expect: {success: true, or_skip: the target takes no second connection}
  - login: {as: new, replace: second}
  - expect: {success: true, or_skip: the target does not reinstate a connection}
  - ping: {on: new}
  - ping: {on: first}
