title: A session logout also ends a connection that is still logging in
rules: [7143-8.1.2-a]
needs: [disruptive]
steps:
  - login: {as: first, insist: {MaxConnections: 2}}
  - login: {as: joining, join: first, stop_after: operational}
  - logout: {on: first}
  - resume: {on: joining}
  - expect: {}
