title: A login that offers no authentication is granted or cleanly refused
rules: [7143-6.3.1-f, 7143-6.3.2-a]
needs: [chap]
each:
  no-security-stage: {login: {route: skip-security}}
  method-none: {login: {keys: {AuthMethod: None}}}
steps:
  - login: $login
  - expect: {}
