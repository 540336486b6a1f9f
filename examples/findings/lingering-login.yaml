title: A negotiation is given at least six exchanges
rules:
- 7143-6.2-i
keep_going: true
steps:
  - login: {as: a, route: lingering}
