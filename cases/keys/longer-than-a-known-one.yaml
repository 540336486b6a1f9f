title: A key that only begins like a known one is not taken for it
rules: [progress-service]
steps:
  - login: {keys: {SessionTypeProbe: Discovery}}
  - expect: {success: true, or_skip: the target refuses the login}
  - ping: {}
  - expect: {success: true}
