title: A login whose authentication methods are all unknown does not succeed
rules: [7143-6.3.2-a, 7143-7.12-a]
steps:
  - login: {keys: {AuthMethod: "Z-invalid.fabricheck.method"}}
  - expect: {}
