title: The loss of one session does not touch another
rules: [7143-4.4.3-a]
vary: [close]
steps:
  - login: {as: bystander}
  - login: {as: lost}
  - close: {}
  - expect: {on: bystander, closed: false}
