title: A reinstatement that is given up can be tried again
rules: [7143-8.3.2-a, progress-login]
each:
  security: {point: security}
  operational: {point: operational}
  last-request: {point: last-request}
steps:
  - login: {as: old}
  - login: {as: given-up, isid_of: old, stop_after: $point}
  - close: {by: rst}
  - login: {as: new, isid_of: old}
  - ping: {}
