title: An alias may be empty
rules: [progress-service]
steps:
  - login: {keys: {InitiatorAlias: ""}}
  - expect: {success: true, warn: true}
