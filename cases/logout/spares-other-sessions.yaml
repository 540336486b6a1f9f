title: A logout ends only its own session
rules: [7143-4.4.3-a]
steps:
  - login: {as: bystander}
  - login: {as: leaving}
  - logout: {}
  - expect: {on: bystander, closed: false}
