title: A logout with a reserved reason is not granted
rules: [7143-11-c]
each:
  three: {reason: 3}
  highest: {reason: 127}
steps:
  - login: {}
  - logout: {set: {reason: $reason}}
  - expect: {}
