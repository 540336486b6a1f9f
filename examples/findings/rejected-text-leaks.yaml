title: A kernel gives back the memory of a request that it turns down
rules:
- host-leak
keep_going: true
steps:
  - login: {as: a}
  - text: {on: a, keys: {SendTargets: ""}}
