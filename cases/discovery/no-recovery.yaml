title: A discovery session has recovery level 0
rules: [7143-7.4.1-a]
each:
  one: {level: 1}
  two: {level: 2}
steps:
  - login: {session: discovery, keys: {ErrorRecoveryLevel: $level}}
