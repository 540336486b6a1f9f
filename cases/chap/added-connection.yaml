title: A second connection must authenticate as the first did
rules: [7143-9.2-c, 7143-12.1.3-c]
each:
  no-method: {login: {join: first, keys: {AuthMethod: None}}}
  wrong-response: {login: {join: first, chap: {flaw: wrong-response}}}
needs: [chap]
steps:
  - login: {as: first, insist: {MaxConnections: 2}}
  - login: $login
  - expect: {success: false}
