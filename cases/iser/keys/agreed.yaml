title: RDMAExtensions=Yes is answered at once, with or without a security stage
transports: [iser]
rules: [7145-5.1-a, 7145-6.3-a]
each:
  full: {route: full}
  skip-security: {route: skip-security}
steps:
  - login: {route: $route}
  - expect: {success: true, keys: {RDMAExtensions: "Yes"}}
  - ping: {}
