title: AuthMethod is not negotiated in the operational stage
rules: [7143-12-a, 7143-13-b]
steps:
  - login: {route: skip-security, first_keys: {AuthMethod: None}}
  - expect: {}
