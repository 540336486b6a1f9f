title: A normal session does not list other targets
rules: [7143-C-b]
steps:
  - login: {}
  - text: {keys: {SendTargets: All}}
  - expect: {any_of: [{answered: true}, {closed: true}], or_skip: the target ignores the request}
