title: A disconnect at each stage of the login is answered
transports: [iser]
rules: [progress-close, progress-isolation]
needs: [disruptive, slow]
each:
  request: {point: request}
  response: {point: response}
  security: {point: security}
  operational: {point: operational}
  last-request: {point: last-request}
steps:
  - login: {stop_after: $point}
  - close: {}
