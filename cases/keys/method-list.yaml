title: Unknown authentication methods in a list are passed over
rules: [7143-6.3.2-a, 7143-6.2.1-a]
steps:
  - login: {keys: {AuthMethod: "Z-invalid.fabricheck.method,None"}}
  - expect: {success: true}
