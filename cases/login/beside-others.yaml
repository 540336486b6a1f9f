title: New sessions leave the earlier ones alone
rules: [7143-6.3.1-a, 7143-4.4.3-a]
steps:
  - login: {as: first}
  - login: {as: second}
  - login: {as: third}
  - expect: {on: first, closed: false}
  - expect: {on: second, closed: false}
