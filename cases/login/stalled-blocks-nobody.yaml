title: A login that stalls keeps nobody else from logging in
rules: [progress-isolation, progress-login]
needs: [disruptive, slow]
each:
  after-response: {point: response}
  after-security: {point: security}
  before-the-end: {point: operational}
steps:
  - login: {as: stalled, stop_after: $point}
  - login: {as: other}
  - ping: {on: other}
