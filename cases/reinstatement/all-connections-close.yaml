title: Reinstatement ends every connection of the old session
rules: [7143-6.3.5-a]
steps:
  - login: {as: first, insist: {MaxConnections: 2}}
  - login: {as: second, join: first}
  - login: {as: new, isid_of: first}
  - expect: {on: first, closed: true}
  - expect: {on: second, closed: true}
