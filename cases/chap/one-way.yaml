title: An initiator with the right secret is let in
rules: [7143-9.2.1-a, 7143-12.1.3-b, 7143-6.3.2-a]
needs: [chap]
each:
  full: {route: full}
  skip-operational: {route: skip-operational}
steps:
  - login: {route: $route}
  - expect: {success: true}
  - ping: {}
