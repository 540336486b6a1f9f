title: A disconnect right after the accept is answered
transports: [srp]
rules: [progress-close]
steps:
  - repeat:
      times: 4
      steps:
        - login: {}
        - close: {}
